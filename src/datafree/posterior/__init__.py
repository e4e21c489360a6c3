"""A study's result as types, which are written to `posterior.json` and read from it."""
