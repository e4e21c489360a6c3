description: The global reaction of Eqs. 2-4, of order 1 in CH4 and in O2. The study sets its rate.

units: {length: cm, quantity: mol, activation-energy: cal/mol}

phases:
- name: gas
  thermo: ideal-gas
  species: [gri30.yaml/species: [CH4, O2, CO2, H2O, N2, AR]]
  kinetics: gas

reactions:
- equation: CH4 + 2 O2 => CO2 + 2 H2O
  rate-constant: {A: 1.0, b: 0.0, Ea: 0.0}
  orders: {CH4: 1.0, O2: 1.0}
