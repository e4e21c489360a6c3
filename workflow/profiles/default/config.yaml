# What `make` and the `datafree` commands always pass to Snakemake.

# Snakemake's lock outlives a killed run. The workflow takes its own, which the system releases.
nolock: true
rerun-incomplete: true
scheduler: greedy
logger: datafree
