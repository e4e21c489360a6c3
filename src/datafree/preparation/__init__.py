"""The first stage of a study: check each experiment, and make it ready to sample."""
