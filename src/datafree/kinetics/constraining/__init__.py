"""`datafree constrain`: the rates of a mechanism, given measured delays and flame speeds."""
