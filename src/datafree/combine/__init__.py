"""Combine a study's experiments, priors and borrowed parameters in one posterior.

This is a Bayesian random-effects meta-analysis, in which each experiment's likelihood has first
been reconstructed from its summaries. docs/method/combining.md has the method. In order:

1. `original_fits` gives each experiment as its authors fitted it, and `pipeline` runs its chains.
2. `experiment_likelihood` turns the chains' results into a `ReconstructedExperiment`.
3. `categories` and `recoding` give regressions common parameters for their categories.
4. `study_model` makes each experiment and prior a `LikelihoodTerm` of one `HierarchicalModel`.
5. `verdict` looks for `heterogeneity` and `unit_slips`, and draws the posterior by `sampling`.
6. `study_result` runs steps 2 to 5, and fills in the result.

A *term* is one factor of the model's density: an experiment's likelihood, or a prior. A *held*
parameter is one that an experiment's authors took as known, though the study does not.
"""
