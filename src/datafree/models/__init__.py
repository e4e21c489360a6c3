"""Fit models: expressions, Python functions and Cantera, all behind one compiled interface."""
