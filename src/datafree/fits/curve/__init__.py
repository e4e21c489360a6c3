"""A least-squares fit of a curve, known by its parameters' bars or by a band."""
