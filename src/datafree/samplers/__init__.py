"""Hypothetical data sets that agree with what was published."""
