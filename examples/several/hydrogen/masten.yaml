# H + O2 <=> O + OH, from the points of Masten et al. (1990). k is in cm3/(mol s), and E = Ea/R in K.
model: A * exp(-E / T)
noise: lognormal
inputs:
  T: {range: [1449, 2898]}
points: 29
parameters:
  A: {value: 8.956e13, standard_error: 4.0e12}
  E: {value: 7375, standard_error: 88}
