"""Compiled numerics. Each kernel takes plain arrays and knows no particular model."""
