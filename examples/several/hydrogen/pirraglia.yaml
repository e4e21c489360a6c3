# H + O2 <=> O + OH, from the points of Pirraglia et al. (1989). k is in cm3/(mol s), and E = Ea/R in K.
model: A * exp(-E / T)
noise: lognormal
inputs:
  T: {range: [962, 1705]}
points: 155
parameters:
  A: {value: 1.645e14, standard_error: 2.0e13}
  E: {value: 8093, standard_error: 146}
