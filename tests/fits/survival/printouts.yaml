# What survival 3.8, flexsurv 2.3.2 and lifelines 0.30.3 print for fits to public data: `lung`
# (Loprinzi et al. 1994) and `veteran` (Kalbfleisch and Prentice 1980) of R's survival package,
# flexsurv's `bc` (Sauerbrei and Royston 1999) and lifelines' `rossi` (Rossi, Berk and Lenihan 1980).
# `ends` is the package's own 90% band of ln(-ln S), from normal draws with its covariance, for the
# subject `at`, at 0.1, 0.3, 1 and 3 times the follow-up.
survreg exponential bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.368, -2.177], [-1.269, -1.078], [-0.065, 0.126], [1.034, 1.224]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "exponential")
                 Value Std. Error    z      p
    (Intercept) 1.9556     0.0578 33.8 <2e-16

    Scale fixed at 1

    Exponential distribution
    Loglik(model)= -883.7   Loglik(intercept only)= -883.7
    Number of Newton-Raphson Iterations: 4
    n= 686
survreg weibull bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.927, -2.527], [-1.439, -1.214], [0.096, 0.327], [1.41, 1.817]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "weibull")
                  Value Std. Error     z       p
    (Intercept)  1.8232     0.0508 35.86 < 2e-16
    Log(scale)  -0.2402     0.0498 -4.83 1.4e-06

    Scale= 0.786

    Weibull distribution
    Loglik(model)= -873.2   Loglik(intercept only)= -873.2
    Number of Newton-Raphson Iterations: 6
    n= 686
survreg loglogistic bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.035, -2.621], [-1.369, -1.143], [0.023, 0.222], [0.819, 1.02]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "loglogistic")
                  Value Std. Error     z      p
    (Intercept)  1.5046     0.0532 28.28 <2e-16
    Log(scale)  -0.4269     0.0487 -8.77 <2e-16

    Scale= 0.653

    Log logistic distribution
    Loglik(model)= -863.9   Loglik(intercept only)= -863.9
    Number of Newton-Raphson Iterations: 4
    n= 686
survreg lognormal bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.225, -2.763], [-1.341, -1.126], [-0.02, 0.184], [0.807, 1.046]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "lognormal")
                 Value Std. Error     z      p
    (Intercept) 1.5226     0.0564 26.97 <2e-16
    Log(scale)  0.1078     0.0448  2.41  0.016

    Scale= 1.11

    Log Normal distribution
    Loglik(model)= -854.8   Loglik(intercept only)= -854.8
    Number of Newton-Raphson Iterations: 5
    n= 686
flexsurv exp bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.368, -2.177], [-1.269, -1.079], [-0.065, 0.125], [1.033, 1.224]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "exp")

    Estimates:
          est      L95%     U95%     se
    rate  0.14148  0.12632  0.15846  0.00818

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -883.7308, df = 1
    AIC = 1769.462
flexsurv weibull bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.927, -2.527], [-1.44, -1.213], [0.097, 0.326], [1.411, 1.816]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "weibull")

    Estimates:
           est     L95%    U95%    se
    shape  1.2715  1.1534  1.4018  0.0633
    scale  6.1914  5.6042  6.8401  0.3148

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -873.2071, df = 2
    AIC = 1750.414
flexsurv weibullPH bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.921, -2.523], [-1.435, -1.209], [0.096, 0.327], [1.411, 1.817]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "weibullPH")

    Estimates:
           est     L95%    U95%    se
    shape  1.2715  1.1534  1.4018  0.0633
    scale  0.0985  0.0803  0.1207  0.0102

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -873.2071, df = 2
    AIC = 1750.414
flexsurv gompertz bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.527, -2.233], [-1.351, -1.12], [-0.004, 0.281], [1.123, 2.501]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "gompertz")

    Estimates:
           est      L95%     U95%     se
    shape   0.0617  -0.0117   0.1351   0.0375
    rate    0.1242   0.1020   0.1511   0.0124

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -882.4022, df = 2
    AIC = 1768.804
flexsurv llogis bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.036, -2.621], [-1.369, -1.142], [0.024, 0.222], [0.819, 1.019]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "llogis")

    Estimates:
           est     L95%    U95%    se
    shape  1.5325  1.3930  1.6859  0.0746
    scale  4.5025  4.0566  4.9974  0.2395

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -863.8779, df = 2
    AIC = 1731.756
flexsurv lnorm bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.225, -2.763], [-1.341, -1.125], [-0.02, 0.184], [0.808, 1.047]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "lnorm")

    Estimates:
             est     L95%    U95%    se
    meanlog  1.5226  1.4119  1.6332  0.0564
    sdlog    1.1138  1.0202  1.2161  0.0499

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -854.8157, df = 2
    AIC = 1713.631
flexsurv gamma bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.058, -2.624], [-1.441, -1.22], [0.106, 0.322], [1.365, 1.648]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "gamma")

    Estimates:
           est     L95%    U95%    se
    shape  1.4689  1.2817  1.6834  0.1022
    rate   0.2514  0.2032  0.3110  0.0273

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -869.6298, df = 2
    AIC = 1743.26
flexsurv gengamma bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.31, -2.821], [-1.264, -1.042], [-0.16, 0.07], [0.388, 0.756]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ 1, data = bc, dist = "gengamma")

    Estimates:
           est      L95%     U95%     se
    mu      1.1802   0.9209   1.4396   0.1323
    sigma   1.2485   1.1411   1.3659   0.0573
    Q      -0.8363  -1.3546  -0.3180   0.2644

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -850.0093, df = 3
    AIC = 1706.019
survreg exponential lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.384, -1.073], [-0.286, 0.026], [0.918, 1.23], [2.017, 2.329]]}
  - {at: {sex: women}, ends: [[-1.955, -1.503], [-0.857, -0.405], [0.347, 0.799], [1.446, 1.898]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex, data = lung, dist = "exponential")
                 Value Std. Error  z      p
    (Intercept) 5.8550     0.0945 62 <2e-16
    sexwomen    0.5004     0.1667  3 0.0027

    Scale fixed at 1

    Exponential distribution
    Loglik(model)= -1157.6   Loglik(intercept only)= -1162.3
    	Chisq= 9.48 on 1 degrees of freedom, p= 0.0021
    Number of Newton-Raphson Iterations: 4
    n= 228
survreg weibull lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.923, -1.433], [-0.376, -0.052], [1.195, 1.59], [2.544, 3.166]]}
  - {at: {sex: women}, ends: [[-2.502, -1.901], [-0.97, -0.506], [0.615, 1.124], [1.986, 2.679]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex, data = lung, dist = "weibull")
                  Value Std. Error     z       p
    (Intercept)  5.8842     0.0720 81.76 < 2e-16
    sexwomen     0.3956     0.1276  3.10  0.0019
    Log(scale)  -0.2809     0.0619 -4.54 5.7e-06

    Scale= 0.755

    Weibull distribution
    Loglik(model)= -1148.7   Loglik(intercept only)= -1153.9
    	Chisq= 10.4 on 1 degrees of freedom, p= 0.0013
    Number of Newton-Raphson Iterations: 5
    n= 228
survreg loglogistic lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.961, -1.417], [-0.285, 0.05], [0.812, 1.077], [1.372, 1.613]]}
  - {at: {sex: women}, ends: [[-2.89, -2.138], [-1.02, -0.506], [0.406, 0.764], [1.132, 1.42]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex, data = lung, dist = "loglogistic")
                  Value Std. Error     z       p
    (Intercept)  5.5201     0.0849 65.05 < 2e-16
    sexwomen     0.4942     0.1393  3.55 0.00039
    Log(scale)  -0.5700     0.0656 -8.69 < 2e-16

    Scale= 0.566

    Log logistic distribution
    Loglik(model)= -1154.6   Loglik(intercept only)= -1160.9
    	Chisq= 12.69 on 1 degrees of freedom, p= 0.00037
    Number of Newton-Raphson Iterations: 4
    n= 228
survreg lognormal lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.633, -1.156], [-0.238, 0.077], [0.764, 1.064], [1.42, 1.734]]}
  - {at: {sex: women}, ends: [[-2.701, -1.915], [-0.948, -0.46], [0.291, 0.678], [1.071, 1.437]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex, data = lung, dist = "lognormal")
                 Value Std. Error     z       p
    (Intercept) 5.4466     0.0945 57.64 < 2e-16
    sexwomen    0.5714     0.1567  3.65 0.00027
    Log(scale)  0.0687     0.0561  1.22 0.22092

    Scale= 1.07

    Log Normal distribution
    Loglik(model)= -1162.6   Loglik(intercept only)= -1169.3
    	Chisq= 13.31 on 1 degrees of freedom, p= 0.00026
    Number of Newton-Raphson Iterations: 3
    n= 228
flexsurv exp lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.384, -1.073], [-0.286, 0.025], [0.918, 1.229], [2.017, 2.328]]}
  - {at: {sex: women}, ends: [[-1.954, -1.503], [-0.855, -0.404], [0.348, 0.8], [1.447, 1.898]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "exp")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    rate             NA   0.002865   0.002381   0.003448   0.000271         NA
    sexwomen   0.394737  -0.500399  -0.827169  -0.173628   0.166723   0.606289
              L95%       U95%
    rate             NA         NA
    sexwomen   0.437285   0.840609

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1157.6, df = 2
    AIC = 2319.199
flexsurv weibull lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.925, -1.431], [-0.375, -0.052], [1.195, 1.59], [2.544, 3.166]]}
  - {at: {sex: women}, ends: [[-2.502, -1.901], [-0.969, -0.506], [0.616, 1.122], [1.986, 2.68]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "weibull")

    Estimates:
              data mean  est      L95%     U95%     se       exp(est)  L95%
    shape          NA      1.324    1.173    1.495    0.082       NA        NA
    scale          NA    359.301  312.034  413.729   25.857       NA        NA
    sexwomen    0.395      0.396    0.145    0.646    0.128    1.485     1.156
              U95%
    shape          NA
    scale          NA
    sexwomen    1.907

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1148.652, df = 3
    AIC = 2303.303
flexsurv weibullPH lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.887, -1.396], [-0.358, -0.03], [1.212, 1.614], [2.572, 3.2]]}
  - {at: {sex: women}, ends: [[-2.468, -1.867], [-0.951, -0.485], [0.627, 1.141], [2.006, 2.704]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "weibullPH")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.324349   1.172998   1.495228   0.082002         NA
    scale            NA   0.000413   0.000154   0.001108   0.000208         NA
    sexwomen   0.394737  -0.523883  -0.850772  -0.196995   0.166783   0.592216
              L95%       U95%
    shape            NA         NA
    scale            NA         NA
    sexwomen   0.427085   0.821195

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1148.652, df = 3
    AIC = 2303.303
flexsurv gompertz lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.708, -1.299], [-0.425, -0.086], [1.276, 1.78], [3.47, 5.889]]}
  - {at: {sex: women}, ends: [[-2.27, -1.747], [-0.998, -0.527], [0.718, 1.32], [2.941, 5.394]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "gompertz")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   0.001385   0.000699   0.002071   0.000350         NA
    rate             NA   0.002026   0.001549   0.002650   0.000277         NA
    sexwomen   0.394737  -0.506621  -0.833320  -0.179922   0.166686   0.602528
              L95%       U95%
    shape            NA         NA
    rate             NA         NA
    sexwomen   0.434604   0.835335

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1150.492, df = 3
    AIC = 2306.985
flexsurv llogis lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.961, -1.417], [-0.283, 0.048], [0.812, 1.077], [1.372, 1.613]]}
  - {at: {sex: women}, ends: [[-2.889, -2.137], [-1.018, -0.507], [0.406, 0.764], [1.132, 1.42]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "llogis")

    Estimates:
              data mean  est      L95%     U95%     se       exp(est)  L95%
    shape          NA      1.768    1.555    2.011    0.116       NA        NA
    scale          NA    249.654  211.402  294.826   21.184       NA        NA
    sexwomen    0.395      0.494    0.221    0.767    0.139    1.639     1.248
              U95%
    shape          NA
    scale          NA
    sexwomen    2.154

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1154.586, df = 3
    AIC = 2315.172
flexsurv lnorm lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.632, -1.157], [-0.239, 0.077], [0.763, 1.064], [1.42, 1.735]]}
  - {at: {sex: women}, ends: [[-2.699, -1.914], [-0.947, -0.459], [0.291, 0.678], [1.071, 1.437]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "lnorm")

    Estimates:
              data mean  est     L95%    U95%    se      exp(est)  L95%    U95%
    meanlog       NA     5.4466  5.2614  5.6318  0.0945      NA        NA      NA
    sdlog         NA     1.0711  0.9595  1.1957  0.0601      NA        NA      NA
    sexwomen  0.3947     0.5714  0.2643  0.8785  0.1567  1.7707    1.3025  2.4072

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1162.616, df = 3
    AIC = 2331.232
flexsurv gamma lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.882, -1.398], [-0.33, -0.011], [1.126, 1.465], [2.33, 2.714]]}
  - {at: {sex: women}, ends: [[-2.577, -1.912], [-0.966, -0.492], [0.561, 1.02], [1.807, 2.298]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "gamma")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.511639   1.253317   1.823205   0.144535         NA
    rate             NA   0.004543   0.003525   0.005855   0.000588         NA
    sexwomen   0.394737  -0.430256  -0.689695  -0.170817   0.132369   0.650343
              L95%       U95%
    shape            NA         NA
    rate             NA         NA
    sexwomen   0.501729   0.842976

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1149.181, df = 3
    AIC = 2304.362
flexsurv gengamma lung ~ sex:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.919, -1.426], [-0.398, -0.047], [1.159, 1.638], [2.294, 3.603]]}
  - {at: {sex: women}, ends: [[-2.527, -1.875], [-0.968, -0.507], [0.601, 1.156], [1.826, 3.008]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex, data = lung,
        dist = "gengamma")

    Estimates:
              data mean  est     L95%    U95%    se      exp(est)  L95%    U95%
    mu            NA     5.8903  5.6767  6.1040  0.1090      NA        NA      NA
    sigma         NA     0.7513  0.6281  0.8986  0.0686      NA        NA      NA
    Q             NA     1.0156  0.6091  1.4222  0.2074      NA        NA      NA
    sexwomen  0.3947     0.3931  0.1351  0.6511  0.1316  1.4816    1.1447  1.9176

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1148.649, df = 4
    AIC = 2305.297
flexsurv weibull lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, ends: [[-2.215, -1.571], [-0.689, -0.163], [0.899, 1.467], [2.276, 3.019]]}
  - {at: {sex: men, age: 74}, ends: [[-1.794, -1.213], [-0.262, 0.19], [1.32, 1.828], [2.687, 3.389]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "weibull")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.33e+00   1.17e+00   1.50e+00   8.21e-02         NA
    scale            NA   7.78e+02   3.24e+02   1.87e+03   3.48e+02         NA
    sexwomen   3.95e-01   3.82e-01   1.32e-01   6.32e-01   1.27e-01   1.47e+00
    age        6.24e+01  -1.23e-02  -2.59e-02   1.38e-03   6.96e-03   9.88e-01
              L95%       U95%
    shape            NA         NA
    scale            NA         NA
    sexwomen   1.14e+00   1.88e+00
    age        9.74e-01   1.00e+00

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1147.054, df = 4
    AIC = 2302.109
survreg weibull veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, ends: [[-0.015, 0.623], [1.085, 1.739], [2.243, 3.005], [3.27, 4.186]]}
  - {at: {trt: test, karno: 80}, ends: [[-1.266, -0.599], [-0.127, 0.477], [1.07, 1.709], [2.119, 2.871]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "weibull")
                      Value Std. Error     z       p
    (Intercept)    3.317190   0.480507  6.90 5.1e-12
    trttest       -1.095124   0.590452 -1.85  0.0636
    karno          0.024446   0.007868  3.11  0.0019
    trttest:karno  0.016832   0.009724  1.73  0.0835
    Log(scale)     0.000322   0.065882  0.00  0.9961

    Scale= 1

    Weibull distribution
    Loglik(model)= -724.3   Loglik(intercept only)= -748.1
    	Chisq= 47.52 on 3 degrees of freedom, p= 2.7e-10
    Number of Newton-Raphson Iterations: 5
    n= 137
flexsurv weibull veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, ends: [[-0.014, 0.623], [1.087, 1.739], [2.243, 3.006], [3.27, 4.189]]}
  - {at: {trt: test, karno: 80}, ends: [[-1.267, -0.601], [-0.127, 0.477], [1.07, 1.709], [2.118, 2.873]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "weibull")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    shape                NA    0.99968   0.87858   1.13747   0.06586        NA
    scale                NA   27.58273  10.75546  70.73685  13.25370        NA
    trttest         0.49635   -1.09512  -2.25239   0.06214   0.59045   0.33450
    karno          58.56934    0.02445   0.00902   0.03987   0.00787   1.02475
    trttest:karno  28.75182    0.01683  -0.00223   0.03589   0.00972   1.01697
                   L95%      U95%
    shape                NA        NA
    scale                NA        NA
    trttest         0.10515   1.06411
    karno           1.00907   1.04067
    trttest:karno   0.99778   1.03654

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -724.3327, df = 5
    AIC = 1458.665
lifelines ExponentialFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.363, -2.172], [-1.265, -1.074], [-0.061, 0.13], [1.038, 1.229]]}
  printout: |
    <lifelines.ExponentialFitter:"Exponential_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -883.73
                   hypothesis = lambda_ != 0

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_  7.07      0.41            6.27            7.87

             cmp to     z      p  -log2(p)
    lambda_    0.00 17.29 <0.005    220.13
    ---
    AIC = 1769.46
lifelines WeibullFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.918, -2.519], [-1.435, -1.208], [0.1, 0.331], [1.41, 1.816]]}
  printout: |
    <lifelines.WeibullFitter:"Weibull_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -873.21
                   hypothesis = lambda_ != 1, rho_ != 1

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_  6.19      0.31            5.57            6.81
    rho_     1.27      0.06            1.15            1.40

             cmp to     z      p  -log2(p)
    lambda_    1.00 16.49 <0.005    200.60
    rho_       1.00  4.29 <0.005     15.78
    ---
    AIC = 1750.41
lifelines LogLogisticFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.026, -2.612], [-1.365, -1.137], [0.026, 0.225], [0.818, 1.019]]}
  printout: |
    <lifelines.LogLogisticFitter:"LogLogistic_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -863.88
                   hypothesis = alpha_ != 1, beta_ != 1

    ---
            coef  se(coef)  coef lower 95%  coef upper 95%
    alpha_  4.50      0.24            4.03            4.97
    beta_   1.53      0.07            1.39            1.68

            cmp to     z      p  -log2(p)
    alpha_    1.00 14.62 <0.005    158.41
    beta_     1.00  7.14 <0.005     39.93
    ---
    AIC = 1731.76
lifelines LogNormalFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.233, -2.769], [-1.342, -1.127], [-0.019, 0.185], [0.81, 1.048]]}
  printout: |
    <lifelines.LogNormalFitter:"LogNormal_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -854.82
                   hypothesis = mu_ != 0, sigma_ != 1

    ---
            coef  se(coef)  coef lower 95%  coef upper 95%
    mu_     1.52      0.06            1.41            1.63
    sigma_  1.11      0.05            1.02            1.21

            cmp to     z      p  -log2(p)
    mu_       0.00 26.97 <0.005    529.93
    sigma_    1.00  2.28   0.02      5.47
    ---
    AIC = 1713.63
lifelines GeneralizedGammaFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-3.309, -2.821], [-1.264, -1.042], [-0.16, 0.07], [0.388, 0.757]]}
  printout: |
    <lifelines.GeneralizedGammaFitter:"GeneralizedGamma_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -850.01
                   hypothesis = mu_ != 0, ln_sigma_ != 0, lambda_ != 1

    ---
               coef  se(coef)  coef lower 95%  coef upper 95%
    mu_        1.18      0.13            0.92            1.44
    ln_sigma_  0.22      0.05            0.13            0.31
    lambda_   -0.84      0.26           -1.35           -0.32

               cmp to     z      p  -log2(p)
    mu_          0.00  8.92 <0.005     60.87
    ln_sigma_    0.00  4.84 <0.005     19.54
    lambda_      1.00 -6.94 <0.005     37.93
    ---
    AIC = 1706.02
lifelines WeibullAFTFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, ends: [[-2.927, -2.528], [-1.44, -1.213], [0.097, 0.327], [1.411, 1.816]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -873.21
             time fit was run = 2027-01-04 11:46:40 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept  1.82      6.19      0.05            1.72            1.92                5.60                6.84
    rho_    Intercept  0.24      1.27      0.05            0.14            0.34                1.15                1.40

                       cmp to     z      p  -log2(p)
    param   covariate
    lambda_ Intercept    0.00 35.86 <0.005    933.21
    rho_    Intercept    0.00  4.83 <0.005     19.47
    ---
    Concordance = 0.50
    AIC = 1750.41
    log-likelihood ratio test = 0.00 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines WeibullAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.924, -1.432], [-0.375, -0.052], [1.195, 1.589], [2.544, 3.165]]}
  - {at: {sex: women}, ends: [[-2.503, -1.903], [-0.969, -0.505], [0.617, 1.123], [1.987, 2.681]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1148.65
             time fit was run = 2027-01-04 11:46:42 UTC

    ---
                          coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept     5.88    359.30      0.07            5.74            6.03              312.03              413.73
            sex[T.women]  0.40      1.49      0.13            0.15            0.65                1.16                1.91
    rho_    Intercept     0.28      1.32      0.06            0.16            0.40                1.17                1.50

                          cmp to     z      p  -log2(p)
    param   covariate
    lambda_ Intercept       0.00 81.76 <0.005       inf
            sex[T.women]    0.00  3.10 <0.005      9.01
    rho_    Intercept       0.00  4.54 <0.005     17.42
    ---
    Concordance = 0.58
    AIC = 2303.30
    log-likelihood ratio test = 10.40 on 1 df
    -log2(p) of ll-ratio test = 9.63
lifelines LogLogisticAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.962, -1.417], [-0.284, 0.048], [0.812, 1.077], [1.37, 1.612]]}
  - {at: {sex: women}, ends: [[-2.888, -2.136], [-1.018, -0.507], [0.407, 0.764], [1.133, 1.421]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1154.59
             time fit was run = 2027-01-04 11:46:42 UTC

    ---
                         coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept     5.52    249.66      0.08            5.35            5.69              211.41              294.84
           sex[T.women]  0.49      1.64      0.14            0.22            0.77                1.25                2.15
    beta_  Intercept     0.57      1.77      0.07            0.44            0.70                1.55                2.01

                         cmp to     z      p  -log2(p)
    param  covariate
    alpha_ Intercept       0.00 65.05 <0.005       inf
           sex[T.women]    0.00  3.55 <0.005     11.33
    beta_  Intercept       0.00  8.68 <0.005     57.86
    ---
    Concordance = 0.58
    AIC = 2315.17
    log-likelihood ratio test = 12.69 on 1 df
    -log2(p) of ll-ratio test = 11.41
lifelines LogNormalAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, ends: [[-1.632, -1.157], [-0.238, 0.077], [0.764, 1.064], [1.42, 1.735]]}
  - {at: {sex: women}, ends: [[-2.699, -1.916], [-0.947, -0.459], [0.292, 0.678], [1.071, 1.438]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1162.62
             time fit was run = 2027-01-04 11:46:43 UTC

    ---
                         coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept     5.45    231.97      0.09            5.26            5.63              192.75              279.16
           sex[T.women]  0.57      1.77      0.16            0.26            0.88                1.30                2.41
    sigma_ Intercept     0.07      1.07      0.06           -0.04            0.18                0.96                1.20

                         cmp to     z      p  -log2(p)
    param  covariate
    mu_    Intercept       0.00 57.64 <0.005       inf
           sex[T.women]    0.00  3.65 <0.005     11.88
    sigma_ Intercept       0.00  1.22   0.22      2.18
    ---
    Concordance = 0.58
    AIC = 2331.23
    log-likelihood ratio test = 13.31 on 1 df
    -log2(p) of ll-ratio test = 11.88
lifelines WeibullAFTFitter rossi ~ fin + age:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, ends: [[-4.48, -3.469], [-2.763, -2.124], [-0.984, -0.536], [0.45, 1.11]]}
  - {at: {fin: 0, age: 35}, ends: [[-5.708, -4.382], [-4.043, -2.988], [-2.301, -1.35], [-0.81, 0.244]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -687.49
             time fit was run = 2027-01-04 11:46:46 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ age        0.05      1.05      0.02            0.02            0.08                1.02                1.09
            fin        0.24      1.27      0.14           -0.03            0.51                0.97                1.67
            Intercept  3.47     32.24      0.35            2.78            4.17               16.10               64.54
    rho_    Intercept  0.32      1.38      0.09            0.15            0.50                1.16                1.65

                       cmp to    z      p  -log2(p)
    param   covariate
    lambda_ age          0.00 3.29 <0.005      9.97
            fin          0.00 1.72   0.09      3.54
            Intercept    0.00 9.81 <0.005     73.00
    rho_    Intercept    0.00 3.58 <0.005     11.52
    ---
    Concordance = 0.61
    AIC = 1382.98
    log-likelihood ratio test = 18.27 on 2 df
    -log2(p) of ll-ratio test = 13.18
lifelines WeibullAFTFitter rossi ~ fin + age, 4 decimals:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, ends: [[-4.48, -3.469], [-2.763, -2.124], [-0.984, -0.536], [0.45, 1.11]]}
  - {at: {fin: 0, age: 35}, ends: [[-5.708, -4.382], [-4.043, -2.988], [-2.301, -1.35], [-0.81, 0.244]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -687.4882
             time fit was run = 2027-01-04 11:46:46 UTC

    ---
                        coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ age       0.0517    1.0530    0.0157          0.0209          0.0824              1.0211              1.0859
            fin       0.2388    1.2697    0.1390         -0.0337          0.5113              0.9669              1.6674
            Intercept 3.4731   32.2370    0.3542          2.7789          4.1673             16.1021             64.5397
    rho_    Intercept 0.3222    1.3801    0.0899          0.1459          0.4984              1.1571              1.6461

                       cmp to      z      p  -log2(p)
    param   covariate
    lambda_ age        0.0000 3.2911 0.0010    9.9689
            fin        0.0000 1.7179 0.0858    3.5426
            Intercept  0.0000 9.8063 <5e-05   73.0008
    rho_    Intercept  0.0000 3.5825 0.0003   11.5209
    ---
    Concordance = 0.6119
    AIC = 1382.9763
    log-likelihood ratio test = 18.2725 on 2 df
    -log2(p) of ll-ratio test = 13.1808
