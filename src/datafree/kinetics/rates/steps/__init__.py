"""The jobs of `datafree rates` under Snakemake, one module a rule."""
