"""Prepare, chain, conclude: the only way that a study runs."""
