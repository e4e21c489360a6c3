# Run on a SLURM cluster. docs/reference/clusters.md says how to adapt a copy of this file.

executor: slurm
jobs: 100
# Each rule's memory and time double at every retry.
retries: 2
# Seconds for a shared file system to show what another node wrote.
latency-wait: 60
# `sacct` would hang without a word on a cluster that keeps no accounts.
slurm-status-command: squeue
# Keeps the shell from expanding a `$` in a path.
slurm-pass-command-as-script: true

# default-resources:
#   slurm_account: my_project
#   slurm_partition: short

# Jobs that take seconds share a SLURM job, and run there in turn on one core.
cores: 1
groups:
  figure: figures
  slides_figure: figures
group-components:
  short_chains: 16
  figures: 20

# As in ../default, which Snakemake does not read unless told to.
nolock: true
rerun-incomplete: true
scheduler: greedy
