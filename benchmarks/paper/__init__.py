"""Checks of the DFI paper's reproduction that `make` does not run."""
