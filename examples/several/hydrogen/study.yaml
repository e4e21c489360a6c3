# Three laboratories, which differ by more than their bars. `systematic: none` names them.
title: H + O2 = O + OH, from three laboratories
experiments:
  hong: hong.yaml
  masten: masten.yaml
  pirraglia: pirraglia.yaml
