# The Ille-et-Vilaine case-control study, R's `esoph` (Breslow and Day, 1980), as a paper would print it.
# The raw data give the first two log odds ratios a correlation of 0.61.
title: Oesophageal cancer and alcohol
family: logistic
adjusted_for: [age, tobacco]
regression: table.tsv
