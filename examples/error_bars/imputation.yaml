title: Surviving points alone
model: V * S / (K + S)
inputs:
  S: {range: [0.5, 12]}
points: 12  # the surviving ones included
data: {file: points.csv}
parameters:
  V: {guess: 8}
  K: {guess: 2}
