"""What all kinds of fit have in common: solvers, data posteriors, pools and verdicts."""
