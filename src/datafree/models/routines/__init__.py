"""numba code that generated models use. It is compiled once, whatever the model."""
