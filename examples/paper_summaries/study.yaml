# The summaries that the DFI paper prints for its one-step model of methane ignition.
title: Methane ignition, from the paper's printed summaries
model:
  cantera:
    mechanism: one_step.yaml
    mixture: {CH4: 1, O2: 2, N2: 7.52}
    pressure: 1 atm
    reactor: constant_pressure
    ignition: {temperature: 1500}
    reactions:
      - {equation: CH4 + 2 O2 => CO2 + 2 H2O, A: exp(lnA), Ea: exp(lnE)}
inputs:
  T: {range: [1000, 1300]}
noise: multiplicative
points: 11
parameters:
  lnA: {value: 32.17, quantiles: {0.05: 31.22, 0.95: 33.09}}
  lnE: {value: 10.73, quantiles: {0.05: 10.68, 0.95: 10.78}}
