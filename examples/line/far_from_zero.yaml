# The same line and noise as in the other study here. Only the range of x differs, and that range
# sets the correlation between intercept and slope.
title: A straight line measured from 9 to 11
model: intercept + slope * x
inputs:
  x: {range: [9, 11]}
points: 20
parameters:
  intercept: {value: 1.000, standard_error: 1.002}
  slope: {value: 2.000, standard_error: 0.100}
