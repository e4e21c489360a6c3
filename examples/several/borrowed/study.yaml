# A rate that was measured relative to H + O2, and published with the old value of that rate
# built in. Later work revised H + O2, so the dependent rate moves too.
title: A rate that was measured against H + O2
experiments:
  hong: ../hydrogen/hong.yaml
  masten: ../hydrogen/masten.yaml
  pirraglia: ../hydrogen/pirraglia.yaml
  relative:                     # simulated
    model: A2 * exp(-E2 / T) / (A * exp(-E / T))
    noise: lognormal
    inputs:
      T: {range: [1200, 1700]}
    points: 15
    systematic: 3%
    parameters:
      A2: {value: 2.53e14, standard_error: 1.5e13}
      E2: {value: 7071, standard_error: 85}
      A: {value: 1.645e14, borrowed: pirraglia}
      E: {value: 8093, borrowed: pirraglia}
