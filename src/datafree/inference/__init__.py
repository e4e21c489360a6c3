"""One experiment's pipeline: designs give fits, data sets give posteriors, and a verdict."""
