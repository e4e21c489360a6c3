# The captions of each target's figures, as plain text. They may print values of config.yaml.
# A target's report.html and the files in workflow/report/ both take them from here.

paper:
  fig01: >-
    Ignition delays by {{ config.experiment.mechanism }}, and the synthetic data of Eq. 1.
  fig02: >-
    The first steps of the adaptive chain. It begins to adapt at step 1,000.
  fig03: >-
    The reference's marginals, from the chain and from quadrature of the same posterior.
  fig04: >-
    The reference's joint posterior, as it is and with the ridge's slope taken out. Contours are by
    quadrature.
  fig05: >-
    The one-step model at the posterior mean, against the detailed model and the data.
  fig06: >-
    The surrogate's error against Cantera, which is run at one A, since τ ∝ 1/A. The relative error
    peaks where ln τ passes through zero.
  fig07: >-
    One outer chain: its noise level, and each point's delay and temperature.
  fig08: >-
    The data sets of the chain in Figure 7, over the detailed model and the discarded data.
  fig09: >-
    The log weight of the data sets in all chains, thinned.
  fig10: >-
    The data sets of all chains after burn-in, thinned.
  fig11: >-
    Each data set's posterior mean and quantiles at the end of every chain. Lines mark the given
    values.
  fig12: >-
    Pools of a growing segment of one chain: 50%, 90% and 99% regions, with the ridge's slope taken
    out.
  fig13: >-
    The pool of all chains over the reference posterior. On the right the ridge's slope is taken
    out, so that its width shows.
  fig14: >-
    The marginals of the pools in Figure 12.
  fig15: >-
    The marginals of each chain's own pool.
  fig16: >-
    The marginals of pools of more and more chains.
  fig17: >-
    The divergence between pools of k/2 and k chains in (ln A, ln E, ln σ), over
    {{ config.convergence.permutations }} permutations of the chains.
  table1: >-
    The mean divergence D between pools of k/2 and k chains, and the power of k by which it falls; a
    star marks the other direction. D and γ (Eq. 24) are computed as in the paper. The slope is log₂
    of D at k over D at k/2, with both taken from the same {{ config.convergence.groups }} groups of
    k chains, so it is sharper than the ratio of two rows. Standard errors are by a bootstrap over
    the chains, with new pairs of pools in each resample. They cover which chains were run and which
    were pooled.

slides:
  range_and_correlation: >-
    One line and one noise draw, measured over {{ config.slides.line.ranges | length }} ranges. The
    range alone sets the correlation ρ of intercept and slope.
  data_and_fit: >-
    The raw data (left), and all that Case I keeps of them (right).
  case1_data_sets: >-
    Maximum-entropy data sets, drawn to the right of their times so that they can be told apart.
  density_on_n: >-
    The presumed density on N. Each of the sampled counts stands for a stratum of it, and has that
    stratum's weight.
  case1_pools: >-
    Both pools over the reference. The published means already hold the sampling error. Independent
    draws add it again, so their linear pool (lower left) is about √2 too wide. The logarithmic pool
    averages that scatter away.
  case2_quantiles: >-
    Left: the published bars, with one data set whose posterior gives them. Its times are sampled
    too. Right: the pushed-forward quantiles of many such data sets, spread a little in t, against
    the reference's.
  case2_pools: >-
    Both pools over the reference. The bars fix the posterior's width, so N hardly matters.
  partial_data: >-
    The points at t = {{ config.slides.surviving_times | join(", ") }} survive. Left: multiple
    imputation returns the posterior of those points, and adds no information. It lies apart from
    the reference, since a single exponential fits the early times with a faster rate. Right: with
    the bars on the fit as well, the missing points must give the published bars, which brings back
    the posterior of all the data.

hydrogen:
  rates: >-
    Each fit with the 90% band of its own precision, and the 90% band of the rate once each
    laboratory has an error of its own. Michael's fit is of the reverse reaction, and enters through
    the equilibrium constant.
  correlations: >-
    The standard deviation of each prediction's logarithm, without (dotted) and with (solid) each
    kind of correlation. Error bars are Monte Carlo standard errors.
  bands: >-
    Left: the band with every reaction uncertain, and the one that the fits' covariances give alone.
    Right: the origins of the whole band's variance, to first order.
  constrained: >-
    The band on ignition in air, which was not among the simulated measurements, before and after
    they constrain the mechanism.
