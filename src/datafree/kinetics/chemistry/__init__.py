"""Cantera mechanisms: naming a reaction, changing its rate, and simulating what is observed."""
