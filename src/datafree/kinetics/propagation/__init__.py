"""`datafree propagate`: from the uncertainty of rates to that of what a mechanism predicts."""
