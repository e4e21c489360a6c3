"""The figures, claims and page of the slides."""
