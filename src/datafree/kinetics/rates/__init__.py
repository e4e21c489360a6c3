"""`datafree rates`: from a table of published Arrhenius fits to the covariance of each."""
