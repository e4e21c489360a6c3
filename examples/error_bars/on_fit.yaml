title: A rate coefficient's fitted band
model: exp(lnA - E / T)
noise: lognormal
error_bars: {file: band.csv, describe: fit, coverage: 95%}
points: 20
parameters:
  lnA: {guess: 30}
  E: {guess: 5000}
