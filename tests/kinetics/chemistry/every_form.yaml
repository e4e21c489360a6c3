description: One reaction of each form that Cantera has for a gas. The rates are only plausible.

units: {length: cm, quantity: mol, activation-energy: cal/mol}

phases:
- name: gas
  thermo: ideal-gas
  species: [h2o2.yaml/species: all]
  kinetics: gas
  transport: mixture-averaged

reactions:
- equation: H + O2 <=> O + OH
  rate-constant: {A: 1.0e14, b: 0, Ea: 15300}
- equation: H2 + OH => H + H2O
  rate-constant: {A: 2.2e8, b: 1.5, Ea: 3430}
- equation: H + H2O => H2 + OH
  rate-constant: {A: 9.4e8, b: 1.5, Ea: 18600}
- equation: H2 + O <=> H + OH
  rate-constant: {A: 3.9e4, b: 2.7, Ea: 6260}
  duplicate: true
- equation: H + OH <=> H2 + O
  rate-constant: {A: 1.0e12, b: 0, Ea: 6000}
  duplicate: true
- equation: 2 HO2 <=> H2O2 + O2
  rate-constant: {A: 1.3e11, b: 0, Ea: -1630}
  duplicate: true
- equation: 2 HO2 <=> H2O2 + O2
  rate-constant: {A: 4.2e14, b: 0, Ea: 12000}
  duplicate: true
- equation: H2 + O2 => H + HO2
  rate-constant: {A: 7.4e5, b: 2.4, Ea: 53500}
- equation: H + OH + M <=> H2O + M
  rate-constant: {A: 2.2e22, b: -2, Ea: 0}
  efficiencies: {AR: 0.4, N2: 0}
- equation: H + OH + N2 <=> H2O + N2
  rate-constant: {A: 2.4e22, b: -2, Ea: 0}
- equation: H + O2 (+M) <=> HO2 (+M)
  type: falloff
  low-P-rate-constant: {A: 5.7e19, b: -1.4, Ea: 0}
  high-P-rate-constant: {A: 4.7e12, b: 0.44, Ea: 0}
  Troe: {A: 0.5, T3: 1.0e-30, T1: 1.0e+30}
  efficiencies: {AR: 0.5}
- equation: H + HO2 (+M) <=> H2O + O (+M)
  type: chemically-activated
  low-P-rate-constant: {A: 4.0e12, b: 0, Ea: 670}
  high-P-rate-constant: {A: 4.0e7, b: 0, Ea: 0}
  Troe: {A: 0.6, T3: 100, T1: 2000}
- equation: H + HO2 <=> 2 OH
  type: pressure-dependent-Arrhenius
  rate-constants:
  - {P: 0.1 atm, A: 8.4e13, b: 0, Ea: 635}
  - {P: 100 atm, A: 4.0e13, b: 0, Ea: 300}
  - {P: 100 atm, A: 1.0e10, b: 1, Ea: 900}
- equation: H2O2 <=> 2 OH
  type: Chebyshev
  temperature-range: [290, 3000]
  pressure-range: [0.01 atm, 100 atm]
  data:
  - [-8.0, 1.5, -0.1]
  - [15.0, 0.3, 0.02]
  - [-0.2, 0.05, 0.01]
- equation: 2 O (+M) <=> O2 (+M)
  type: linear-Burke
  colliders:
  - name: M
    type: pressure-dependent-Arrhenius
    rate-constants:
    - {P: 0.1 atm, A: 1.0e11, b: -1, Ea: 0}
    - {P: 100 atm, A: 1.0e14, b: -1, Ea: 0}
  - name: H2O
    efficiency: {A: 10, b: 0, Ea: 0}
