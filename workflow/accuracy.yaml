# The settings of `make accuracy`. docs/accuracy.md describes each benchmark.

accuracy:
  seed: 0  # Another one simulates other cases, and seeds datafree's sampler on the real ones.

  # By its module in benchmarks/: how many cases it scores, and how many jobs share them. The
  # figures do not depend on the jobs. A real benchmark with no `cases` scores all its fits.
  scored:
    curves.simulated: {cases: 600, jobs: 3}
    curves.real: {jobs: 2}
    regressions.simulated: {cases: 500, jobs: 4}
    regressions.real: {jobs: 4}
    regressions.mixed_models: {cases: 200, jobs: 4}
    regressions.survival: {cases: 120, jobs: 2}
    combinations.meta_analyses: {cases: 200, jobs: 1}
    kinetics.campaigns: {cases: 120, jobs: 12}
