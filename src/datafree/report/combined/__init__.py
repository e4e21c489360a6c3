"""The report on several experiments, or on one with priors or borrowed parameters."""
