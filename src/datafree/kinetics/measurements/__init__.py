"""Measured delays, flame speeds and species: from tables, ChemKED files and correlations."""
