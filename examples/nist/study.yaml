# Misra1a of NIST's Statistical Reference Datasets: its certified values and standard errors.
model: b1 * (1 - exp(-b2 * x))
inputs:
  x: {range: [77.6, 760]}
noise: additive
points: 14
parameters:
  b1: {value: 238.94, standard_error: 2.707}
  b2: {value: 5.5016e-4, standard_error: 7.267e-6}
