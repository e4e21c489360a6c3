# Five tablets of 200 mg, twelve hours apart; plasma in mg/l, and time in hours. The values and
# standard errors are those of a least-squares fit of ln c to simulated data with 10% noise.
title: Repeated oral doses
model:
  ode:
    states: {gut: 0, body: 0}
    rates:
      gut: -ka * gut
      body: ka * gut - CL / V * body
    doses:
      - {state: gut, amount: 200, times: [0, 12, 24, 36, 48]}
    output: body / V
inputs:
  t: {values: [0.5, 1, 2, 4, 8, 12, 24, 48, 48.5, 49, 50, 52, 56, 60, 72]}
noise: lognormal
parameters:
  ka: {value: 1.294, standard_error: 0.175}
  CL: {value: 3.0604, standard_error: 0.0834}
  V: {value: 31.32, standard_error: 1.80}
