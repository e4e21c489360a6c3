# flexsurv's Weibull fit to the NCCTG lung cancer trial (Loprinzi et al. 1994; `cancer` in R's
# survival package). The study holds the printout itself, and is the page's worked example.
family: survival
regression:
  text: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "weibull")

    Estimates:
              data mean  est      L95%     U95%     se       exp(est)  L95%     U95%
    shape          NA      1.324    1.173    1.495    0.082       NA        NA       NA
    scale          NA    359.301  312.034  413.729   25.857       NA        NA       NA
    sexwomen    0.395      0.396    0.145    0.646    0.128    1.485     1.156    1.907

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1148.652, df = 3
    AIC = 2303.303
inputs:
  t: {range: [0, 1022]}
horizon: 730
