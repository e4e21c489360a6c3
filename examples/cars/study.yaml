# Fuel economy of the 32 cars in R's `mtcars` (Henderson and Velleman, 1981), as a paper would print it.
# The raw data give b0 and b1 a correlation of -0.882.
title: Miles per gallon, by weight, power and gearbox
model: b0 + b1 * wt + b2 * hp + b3 * am
inputs:
  wt: {range: [1.513, 5.424], mean: 3.22, sd: 0.978}
  hp: {range: [52, 335], mean: 147, sd: 68.6}
  am: {levels: [0, 1], counts: [19, 13]}
noise: additive
fit: {residual_sd: 2.54, r_squared: 0.840}
parameters:
  b0: {value: 34.00, standard_error: 2.64}
  b1: -2.879(905)
  b2: {value: -0.03748, standard_error: 26%}
  b3: {value: 2.08, interval: [-0.74, 4.90], coverage: 95%}
