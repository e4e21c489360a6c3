# H + O2 <=> O + OH, from the points of Hong et al. (2011). k is in cm3/(mol s), and E = Ea/R in K.
model: A * exp(-E / T)
noise: lognormal
inputs:
  T: {range: [1091, 1527]}
points: 20
parameters:
  A: {value: 1.119e14, standard_error: 8.0e12}
  E: {value: 7803, standard_error: 90}
