"""A regression of any family, known by its table of coefficients."""
