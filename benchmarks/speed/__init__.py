"""The times of docs/performance.md: `make benchmark` and `make benchmark-solvers`."""
