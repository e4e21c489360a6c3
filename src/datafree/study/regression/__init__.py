"""The key `regression`: a table of coefficients, as a paper or a program printed it."""
