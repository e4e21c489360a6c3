"""Several studies of one quantity."""
