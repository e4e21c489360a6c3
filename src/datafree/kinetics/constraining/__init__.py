"""`datafree constrain`: a mechanism's rates, given measured delays, flame speeds and species."""
