"""The names of the kinetics commands' result files, in the order that they are written."""

RATES = ("rates.json", "rates.csv", "covariances.csv", "uncertainty_factors.csv", "samples.csv")
DELAYS = (
    "delays.json",
    "delays.csv",
    "matches.csv",
    "reaction_covariances.csv",
    "sensitivities.csv",
)
MECHANISMS = "sampled_mechanisms"
REPORT = "report.html"
CONSTRAINT = ("constraint.json", "constraint.npz", "rates.json", "comparisons.csv")
OPTIMISED = "optimised.yaml"
CANDIDATES = "candidates.csv"
