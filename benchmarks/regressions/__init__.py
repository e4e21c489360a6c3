"""Regression tables, mixed models, survival curves, and the reading of printed tables."""
