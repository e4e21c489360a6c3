"""The jobs of `datafree propagate` under Snakemake, one module a rule."""
