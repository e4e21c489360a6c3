# A one-step model of methane ignition behind reflected shocks. The values and standard errors are
# those of a least-squares fit to ln τ of the 21 delays of Hu et al., Fuel 158 (2015),
# doi:10.1016/j.fuel.2015.05.010, as the ChemKED database (CC BY 4.0) holds them.
title: One-step methane ignition in a shock tube
model:
  cantera:
    mechanism: one_step.yaml
    mixture: {CH4: 1, O2: 2, N2: 7.52}
    pressure: 1 atm
    reactor: constant_volume
    ignition: {temperature_rise: 400}
    time_unit: us
    energy_unit: kcal/mol
    reactions:
      - {equation: CH4 + 2 O2 => CO2 + 2 H2O, A: exp(lnA), Ea: E}
inputs:
  T: {range: [1513, 1925]}
noise: lognormal
points: 21
parameters:
  lnA: {value: 34.490, standard_error: 0.2423}
  E: {value: 51.94, standard_error: 0.875}
