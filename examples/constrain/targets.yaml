# The delays are simulated, by `reproductions.hydrogen.constrained`, and were never measured.
mechanism: h2o2.yaml
measurements: [simulated_delays.csv]
