"""Measured delays and flame speeds: from tables, ChemKED files and published correlations."""
