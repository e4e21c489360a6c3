"""A study's result: its type, its files, its predictions and its report."""
