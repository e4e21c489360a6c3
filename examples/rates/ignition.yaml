# Stoichiometric methane in air, with the fits of methane.csv in GRI-Mech 3.0.
mechanism: gri30.yaml
mixture: {CH4: 1, O2: 2, N2: 7.52}
reactor: constant_pressure
ignition: {temperature_rise: 400}
temperatures: [1000, 1200, 1400, 1600]
pressures: 10 atm

species: {CHO: HCO}           # the table's name: the mechanism's
other_reactions: {factor: 2}  # the default: every rate without a row, at two sigma
write_mechanisms: 3
