"""A parametric survival curve, known by its parameters' bars."""
