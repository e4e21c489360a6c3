title: Ignition delays with bars on the data
model: exp(lnA + E / T)
noise: lognormal
error_bars:
  file: delays.csv
  columns: {T: T (K), y: delay (ms), error: uncertainty (ms)}
  describe: data
  # The source's table states neither of these, so they are presumed, as are the repeats.
  coverage: 2 sigma
  bars: scatter
points: [3, 8]
parameters:
  lnA: {guess: -15}
  E: {guess: 15000}
