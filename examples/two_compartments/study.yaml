# Indometacin in plasma after an injection, in µg/ml and hours. The values and standard errors are
# those of a least-squares fit of ln c to the first subject of R's data set `Indometh`.
title: Two compartments
model:
  ode:
    states: {c: C0, p: 0}
    rates:
      c: -(k10 + k12) * c + k21 * p
      p: k12 * c - k21 * p
    output: c
inputs:
  t: {values: [0.25, 0.5, 0.75, 1, 1.25, 2, 3, 4, 5, 6, 8]}
noise: lognormal
parameters:
  C0: {value: 2.259, standard_error: 0.175}
  k10: {value: 0.9918, standard_error: 0.0699}
  k12: {value: 0.6886, standard_error: 0.0574}
  k21: {value: 0.3124, standard_error: 0.0364}
