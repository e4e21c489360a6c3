"""The demonstrations of Najm et al., "Parameter Estimation with Partial Information" (2013)."""
