"""Fit models: formulas, ODEs and Python functions, all behind one compiled interface."""
