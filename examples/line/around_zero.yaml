# The same line and noise as in the other study here. Only the range of x differs, and that range
# sets the correlation between intercept and slope.
title: A straight line measured from -1 to 1
model: intercept + slope * x
inputs:
  x: {range: [-1, 1]}
points: 20
parameters:
  intercept: {value: 1.000, standard_error: 0.0600}
  slope: {value: 2.000, standard_error: 0.100}
