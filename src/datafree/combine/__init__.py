"""Pools over an experiment's data sets, and the product over experiments."""
