title: Surviving points with the published fit
model: V * S / (K + S)
inputs:
  S: {range: [0.5, 12]}
points: 12  # the surviving ones included
data: {file: points.csv}
parameters:
  V: {value: 10.038, standard_error: 0.342}
  K: {value: 2.768, standard_error: 0.306}
