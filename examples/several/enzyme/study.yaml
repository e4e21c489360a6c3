# Two Michaelis-Menten fits from one laboratory. Puromycin changes the largest rate, and not K.
title: An enzyme with and without puromycin
systematic: none
experiments:
  treated:
    model: V_treated * S / (K + S)
    inputs:
      S: {values: [0.02, 0.06, 0.11, 0.22, 0.56, 1.10]}
    points: 12
    parameters:
      V_treated: {value: 212.7, standard_error: 6.9}
      K: {value: 0.0641, standard_error: 0.0083}
  untreated:
    model: V_untreated * S / (K + S)
    inputs:
      S: {range: [0.02, 1.10], spacing: log}
    points: 11
    parameters:
      V_untreated: {value: 160.3, standard_error: 6.5}
      K: {value: 0.0477, standard_error: 0.0078}
