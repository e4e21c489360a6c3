# Every number of the study. docs/reference/configuration.md describes each key.
# Equations and sections are the paper's. "Ours" marks a choice that the paper leaves open.

seed: 1  # with a chain's index, it fixes that chain's random stream

experiment:  # §2.1
  mechanism: gri30.yaml
  mixture: "CH4:1, O2:2, N2:7.52"
  pressure_atm: 1
  ignition_K: 1500
  temperatures_K: [1000, 1300]

data:  # Eq. 1
  points: 11
  noise_variance: 0.02
  # Ours. This draw was picked for resembling the paper's, so the likeness proves nothing.
  noise_seed: 273

reference:  # §2.2
  steps: 100000
  burn_in: 5000
  prior:
    lnA: [5, 100]
    lnE: [2.5, 50]
    ln_sigma: [-5, 0]

summaries:  # §2.2, items 2 to 4
  source: reference  # or printed
  levels: [0.05, 0.95]
  printed:  # the lower quantile, the mean and the upper quantile
    lnA: [31.22, 32.17, 33.09]
    lnE: [10.68, 10.73, 10.78]

surrogate:  # §4
  order: 6
  test_mesh: 20  # points along each of the three axes
  reach: 5  # the box, also the inner prior's, in distances from the mean to each quantile

outer:  # Algorithm 1, §4
  chains: 50
  steps: 5000
  burn_in: 1500
  points: 8
  delta: 100  # Eq. 19
  nominal_power: 1  # on the nominal term of Eq. 14
  start_log_noise: -2
  log_noise_bounds: [-7, 3]
  widths:  # Ours: the proposals' standard deviations
    inputs: 0.02  # of the temperature range
    output: 1.0  # of the noise at the point's start
    log_noise: 0.5

inner:  # Algorithms 2 and 3
  solver: quadrature  # or amcmc, the paper's nested chain
  steps: 5000  # Ours, for amcmc
  variances: [1.0e-3, 2.8e-6, 4.0e-4]  # C_init, which starts the reference chain too

convergence:  # Eqs. 23 and 24
  permutations: 1024
  groups: 128  # Ours: of k chains, for each slope of Table 1. A group gives 18 pairs of pools.

other_counts:  # §4: the effect of the presumed number of points
  points: [4, 16]
  chains: 4

default_method:  # Ours: the same summaries and points by datafree's default method
  chains: 4
  steps: 500

slides:  # See docs/slides.md. The slides give only the amplitudes and rates; the rest is ours.
  noise_seed: 1
  line:  # the data's range against the correlation
    intercept: 1
    slope: 0.5
    noise: 0.2
    points: 20
    ranges: [[-3, -1], [-1, 1], [1, 3]]
  decay:  # y = s + (sigma1 s + sigma2) η, where s is a sum of two exponentials
    amplitudes: [2, 0.5]
    rates: [2, 0.5]
    times: [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2]
    repeats: 12
    sigma1: 0.1
    sigma2: 0.05
  bar_sigmas: 2
  unknown_repeats: {range: [4, 24], beta: [2, 3]}
  surviving_times: [0, 0.5, 1]
  chains: 2
  steps: 250

hydrogen:  # See docs/hydrogen.md.
  temperatures_K: [850, 900, 950, 1000, 1100, 1250, 1500]
  equivalence_ratios: [0.6, 1, 1.7, 3]
  ignition_samples: 300
  flame_samples: 40
