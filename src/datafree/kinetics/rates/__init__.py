"""From a table of published Arrhenius fits to correlated rates, mechanisms and delays."""
