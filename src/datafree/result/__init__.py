"""A study's result in Python: its display, its predictions and its files."""
