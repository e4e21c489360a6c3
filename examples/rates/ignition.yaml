# Stoichiometric methane in air, with the fits of methane.csv in GRI-Mech 3.0.
mechanism: gri30.yaml
mixture: {CH4: 1, O2: 2, N2: 7.52}
reactor: constant_pressure
ignition: {temperature_rise: 400}
temperatures: [1000, 1200, 1400, 1600]
pressures: 10 atm

species: {CHO: HCO}              # the table's name: the mechanism's
choose: [2005SRI/SU1857-1863:1]  # two rows give CH4 + OH; this one covers these temperatures
write_mechanisms: 3
