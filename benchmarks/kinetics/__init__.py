"""Tables of rates, bands on mechanisms, and constrained mechanisms."""
