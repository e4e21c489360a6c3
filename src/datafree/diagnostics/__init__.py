"""Whether to trust a pooled posterior, and the result that says so."""
