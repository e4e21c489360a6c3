"""Fits to grouped data: mixed models with one grouping factor, and matched sets."""
