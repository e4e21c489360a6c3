# Stoichiometric hydrogen in air, which none of the simulated laboratories used.
mechanism: h2o2.yaml
mixture: {H2: 2, O2: 1, N2: 3.76}
reactor: constant_volume
ignition: {temperature_rise: 400}
temperatures: [1000, 1100, 1250, 1500]
pressures: 1 atm
