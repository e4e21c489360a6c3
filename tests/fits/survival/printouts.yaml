# What survival 3.8, flexsurv 2.3.2 and lifelines 0.30.3 print for fits to public data: `lung`
# (Loprinzi et al. 1994) and `veteran` (Kalbfleisch and Prentice 1980) of R's survival package,
# flexsurv's `bc` (Sauerbrei and Royston 1999) and lifelines' `rossi` (Rossi, Berk and Lenihan 1980).
# `ends` is the package's own 90% band of ln(-ln S), from normal draws with its covariance, for the
# subject `at`, at 0.1, 0.3, 1 and 3 times the follow-up. `curve` is its value at the estimates, at 0.3 and 1.
survreg exponential bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.174, 0.03], ends: [[-2.368, -2.177], [-1.269, -1.078], [-0.065, 0.126], [1.034, 1.224]]}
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
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.927, -2.527], [-1.439, -1.214], [0.096, 0.327], [1.41, 1.817]]}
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
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.035, -2.621], [-1.369, -1.143], [0.023, 0.222], [0.819, 1.02]]}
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
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.225, -2.763], [-1.341, -1.126], [-0.02, 0.184], [0.807, 1.046]]}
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
  - {at: {}, curve: [-1.174, 0.03], ends: [[-2.368, -2.177], [-1.269, -1.079], [-0.065, 0.125], [1.033, 1.224]]}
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
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.927, -2.527], [-1.44, -1.213], [0.097, 0.326], [1.411, 1.816]]}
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
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.921, -2.523], [-1.435, -1.209], [0.096, 0.327], [1.411, 1.817]]}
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
  - {at: {}, curve: [-1.236, 0.133], ends: [[-2.527, -2.233], [-1.351, -1.12], [-0.004, 0.281], [1.123, 2.501]]}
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
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.036, -2.621], [-1.369, -1.142], [0.024, 0.222], [0.819, 1.019]]}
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
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.225, -2.763], [-1.341, -1.125], [-0.02, 0.184], [0.808, 1.047]]}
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
  - {at: {}, curve: [-1.33, 0.211], ends: [[-3.058, -2.624], [-1.441, -1.22], [0.106, 0.322], [1.365, 1.648]]}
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
  - {at: {}, curve: [-1.152, -0.038], ends: [[-3.31, -2.821], [-1.264, -1.042], [-0.16, 0.07], [0.388, 0.756]]}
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
  - {at: {sex: men}, curve: [-0.129, 1.074], ends: [[-1.384, -1.073], [-0.286, 0.026], [0.918, 1.23], [2.017, 2.329]]}
  - {at: {sex: women}, curve: [-0.63, 0.574], ends: [[-1.955, -1.503], [-0.857, -0.405], [0.347, 0.799], [1.446, 1.898]]}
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
  - {at: {sex: men}, curve: [-0.21, 1.384], ends: [[-1.923, -1.433], [-0.376, -0.052], [1.195, 1.59], [2.544, 3.166]]}
  - {at: {sex: women}, curve: [-0.734, 0.861], ends: [[-2.502, -1.901], [-0.97, -0.506], [0.615, 1.124], [1.986, 2.679]]}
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
  - {at: {sex: men}, curve: [-0.115, 0.945], ends: [[-1.961, -1.417], [-0.285, 0.05], [0.812, 1.077], [1.372, 1.613]]}
  - {at: {sex: women}, curve: [-0.755, 0.587], ends: [[-2.89, -2.138], [-1.02, -0.506], [0.406, 0.764], [1.132, 1.42]]}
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
  - {at: {sex: men}, curve: [-0.08, 0.911], ends: [[-1.633, -1.156], [-0.238, 0.077], [0.764, 1.064], [1.42, 1.734]]}
  - {at: {sex: women}, curve: [-0.697, 0.484], ends: [[-2.701, -1.915], [-0.948, -0.46], [0.291, 0.678], [1.071, 1.437]]}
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
  - {at: {sex: men}, curve: [-0.129, 1.074], ends: [[-1.384, -1.073], [-0.286, 0.025], [0.918, 1.229], [2.017, 2.328]]}
  - {at: {sex: women}, curve: [-0.63, 0.574], ends: [[-1.954, -1.503], [-0.855, -0.404], [0.348, 0.8], [1.447, 1.898]]}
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
  - {at: {sex: men}, curve: [-0.21, 1.384], ends: [[-1.925, -1.431], [-0.375, -0.052], [1.195, 1.59], [2.544, 3.166]]}
  - {at: {sex: women}, curve: [-0.734, 0.861], ends: [[-2.502, -1.901], [-0.969, -0.506], [0.616, 1.122], [1.986, 2.68]]}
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
  - {at: {sex: men}, curve: [-0.21, 1.384], ends: [[-1.887, -1.396], [-0.358, -0.03], [1.212, 1.614], [2.572, 3.2]]}
  - {at: {sex: women}, curve: [-0.734, 0.861], ends: [[-2.468, -1.867], [-0.951, -0.485], [0.627, 1.141], [2.006, 2.704]]}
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
  - {at: {sex: men}, curve: [-0.256, 1.518], ends: [[-1.708, -1.299], [-0.425, -0.086], [1.276, 1.78], [3.47, 5.889]]}
  - {at: {sex: women}, curve: [-0.763, 1.011], ends: [[-2.27, -1.747], [-0.998, -0.527], [0.718, 1.32], [2.941, 5.394]]}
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
  - {at: {sex: men}, curve: [-0.115, 0.945], ends: [[-1.961, -1.417], [-0.283, 0.048], [0.812, 1.077], [1.372, 1.613]]}
  - {at: {sex: women}, curve: [-0.755, 0.587], ends: [[-2.889, -2.137], [-1.018, -0.507], [0.406, 0.764], [1.132, 1.42]]}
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
  - {at: {sex: men}, curve: [-0.08, 0.911], ends: [[-1.632, -1.157], [-0.239, 0.077], [0.763, 1.064], [1.42, 1.735]]}
  - {at: {sex: women}, curve: [-0.697, 0.484], ends: [[-2.699, -1.914], [-0.947, -0.459], [0.291, 0.678], [1.071, 1.437]]}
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
  - {at: {sex: men}, curve: [-0.17, 1.292], ends: [[-1.882, -1.398], [-0.33, -0.011], [1.126, 1.465], [2.33, 2.714]]}
  - {at: {sex: women}, curve: [-0.727, 0.786], ends: [[-2.577, -1.912], [-0.966, -0.492], [0.561, 1.02], [1.807, 2.298]]}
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
  - {at: {sex: men}, curve: [-0.213, 1.391], ends: [[-1.919, -1.426], [-0.398, -0.047], [1.159, 1.638], [2.294, 3.603]]}
  - {at: {sex: women}, curve: [-0.734, 0.865], ends: [[-2.527, -1.875], [-0.968, -0.507], [0.601, 1.156], [1.826, 3.008]]}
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
survreg exponential bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.025, -0.821], ends: [[-3.355, -2.892], [-2.256, -1.794], [-1.052, -0.59], [0.046, 0.509]]}
  - {at: {group: Poor}, curve: [-0.488, 0.716], ends: [[-1.724, -1.45], [-0.625, -0.351], [0.579, 0.853], [1.678, 1.952]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ group, data = bc, dist = "exponential")
                 Value Std. Error     z       p
    (Intercept)  2.807      0.140 20.05 < 2e-16
    groupMedium -0.818      0.171 -4.78 1.8e-06
    groupPoor   -1.538      0.163 -9.44 < 2e-16

    Scale fixed at 1

    Exponential distribution
    Loglik(model)= -831.1   Loglik(intercept only)= -883.7
    	Chisq= 105.25 on 2 degrees of freedom, p= 1.4e-23
    Number of Newton-Raphson Iterations: 5
    n= 686
survreg weibull bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.282, -0.621], ends: [[-4.11, -3.501], [-2.528, -2.041], [-0.853, -0.377], [0.616, 1.199]]}
  - {at: {group: Poor}, curve: [-0.609, 1.052], ends: [[-2.345, -1.919], [-0.755, -0.468], [0.893, 1.222], [2.326, 2.83]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ group, data = bc, dist = "weibull")
                  Value Std. Error     z       p
    (Intercept)  2.4356     0.1114 21.86 < 2e-16
    groupMedium -0.6136     0.1269 -4.84 1.3e-06
    groupPoor   -1.2122     0.1256 -9.65 < 2e-16
    Log(scale)  -0.3218     0.0484 -6.65 3.0e-11

    Scale= 0.725

    Weibull distribution
    Loglik(model)= -811.9   Loglik(intercept only)= -873.2
    	Chisq= 122.53 on 2 degrees of freedom, p= 2.5e-27
    Number of Newton-Raphson Iterations: 5
    n= 686
survreg loglogistic bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.422, -0.563], ends: [[-4.679, -3.966], [-2.696, -2.159], [-0.777, -0.351], [0.443, 0.769]]}
  - {at: {group: Poor}, curve: [-0.452, 0.753], ends: [[-2.344, -1.885], [-0.603, -0.305], [0.639, 0.865], [1.274, 1.469]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ group, data = bc, dist = "loglogistic")
                  Value Std. Error      z       p
    (Intercept)  2.1370     0.0987  21.65 < 2e-16
    groupMedium -0.6230     0.1201  -5.19 2.2e-07
    groupPoor   -1.2883     0.1183 -10.89 < 2e-16
    Log(scale)  -0.5622     0.0484 -11.62 < 2e-16

    Scale= 0.57

    Log logistic distribution
    Loglik(model)= -799.1   Loglik(intercept only)= -863.9
    	Chisq= 129.65 on 2 degrees of freedom, p= 7e-29
    Number of Newton-Raphson Iterations: 4
    n= 686
survreg lognormal bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.492, -0.573], ends: [[-5.753, -4.666], [-2.801, -2.204], [-0.769, -0.377], [0.402, 0.744]]}
  - {at: {group: Poor}, curve: [-0.475, 0.725], ends: [[-2.395, -1.905], [-0.618, -0.336], [0.602, 0.853], [1.366, 1.625]]}
  printout: |
    Call:
    survreg(formula = Surv(recyrs, censrec) ~ group, data = bc, dist = "lognormal")
                  Value Std. Error      z       p
    (Intercept)  2.1555     0.0973  22.16 < 2e-16
    groupMedium -0.6386     0.1166  -5.48 4.3e-08
    groupPoor   -1.2829     0.1159 -11.07 < 2e-16
    Log(scale)  -0.0256     0.0442  -0.58    0.56

    Scale= 0.975

    Log Normal distribution
    Loglik(model)= -790.8   Loglik(intercept only)= -854.8
    	Chisq= 128.1 on 2 degrees of freedom, p= 1.5e-28
    Number of Newton-Raphson Iterations: 4
    n= 686
flexsurv exp bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.025, -0.821], ends: [[-3.354, -2.893], [-2.256, -1.795], [-1.052, -0.591], [0.047, 0.508]]}
  - {at: {group: Poor}, curve: [-0.488, 0.716], ends: [[-1.723, -1.45], [-0.625, -0.351], [0.579, 0.853], [1.678, 1.951]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "exp")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    rate              NA    0.06038  0.04589  0.07945  0.00846       NA        NA
    groupMedium  0.33382    0.81802  0.48244  1.15361  0.17122  2.26601   1.62001
    groupPoor    0.33236    1.53752  1.21844  1.85661  0.16280  4.65305   3.38190
                 U95%
    rate              NA
    groupMedium  3.16961
    groupPoor    6.40199

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -831.1061, df = 3
    AIC = 1668.212
flexsurv weibull bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.282, -0.621], ends: [[-4.11, -3.5], [-2.528, -2.041], [-0.852, -0.378], [0.618, 1.197]]}
  - {at: {group: Poor}, curve: [-0.609, 1.052], ends: [[-2.346, -1.92], [-0.755, -0.468], [0.894, 1.222], [2.326, 2.83]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "weibull")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    shape             NA     1.3797   1.2548   1.5170   0.0668       NA        NA
    scale             NA    11.4229   9.1818  14.2110   1.2728       NA        NA
    groupMedium   0.3338    -0.6136  -0.8623  -0.3649   0.1269   0.5414    0.4222
    groupPoor     0.3324    -1.2122  -1.4583  -0.9661   0.1256   0.2975    0.2326
                 U95%
    shape             NA
    scale             NA
    groupMedium   0.6943
    groupPoor     0.3806

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -811.9419, df = 4
    AIC = 1631.884
flexsurv weibullPH bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.282, -0.621], ends: [[-4.101, -3.495], [-2.523, -2.037], [-0.854, -0.38], [0.612, 1.193]]}
  - {at: {group: Poor}, curve: [-0.609, 1.052], ends: [[-2.338, -1.914], [-0.751, -0.465], [0.892, 1.221], [2.326, 2.831]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "weibullPH")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    shape             NA    1.37965  1.25477  1.51696  0.06679       NA        NA
    scale             NA    0.03472  0.02481  0.04861  0.00596       NA        NA
    groupMedium  0.33382    0.84654  0.51084  1.18224  0.17128  2.33156   1.66669
    groupPoor    0.33236    1.67243  1.35052  1.99435  0.16424  5.32511   3.85943
                 U95%
    shape             NA
    scale             NA
    groupMedium  3.26167
    groupPoor    7.34739

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -811.9419, df = 4
    AIC = 1631.884
flexsurv gompertz bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.194, -0.62], ends: [[-3.659, -3.123], [-2.44, -1.946], [-0.87, -0.364], [0.926, 2.613]]}
  - {at: {group: Poor}, curve: [-0.572, 1.002], ends: [[-1.937, -1.603], [-0.717, -0.428], [0.807, 1.208], [2.535, 4.259]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "gompertz")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    shape             NA    0.13146  0.05678  0.20613  0.03810       NA        NA
    rate              NA    0.04404  0.03151  0.06156  0.00753       NA        NA
    groupMedium  0.33382    0.83711  0.50132  1.17289  0.17132  2.30967   1.65091
    groupPoor    0.33236    1.62171  1.29858  1.94484  0.16487  5.06172   3.66407
                 U95%
    shape             NA
    rate              NA
    groupMedium  3.23131
    groupPoor    6.99250

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -825.3858, df = 4
    AIC = 1658.772
flexsurv llogis bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.422, -0.563], ends: [[-4.679, -3.964], [-2.695, -2.159], [-0.776, -0.352], [0.444, 0.768]]}
  - {at: {group: Poor}, curve: [-0.452, 0.753], ends: [[-2.344, -1.885], [-0.603, -0.305], [0.64, 0.865], [1.274, 1.469]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "llogis")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    shape             NA     1.7546   1.5959   1.9291   0.0849       NA        NA
    scale             NA     8.4744   6.9839  10.2829   0.8364       NA        NA
    groupMedium   0.3338    -0.6230  -0.8584  -0.3875   0.1201   0.5364    0.4238
    groupPoor     0.3324    -1.2883  -1.5201  -1.0564   0.1183   0.2757    0.2187
                 U95%
    shape             NA
    scale             NA
    groupMedium   0.6787
    groupPoor     0.3477

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -799.0523, df = 4
    AIC = 1606.105
flexsurv lnorm bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.492, -0.573], ends: [[-5.753, -4.666], [-2.801, -2.203], [-0.769, -0.377], [0.403, 0.744]]}
  - {at: {group: Poor}, curve: [-0.475, 0.725], ends: [[-2.395, -1.904], [-0.618, -0.336], [0.602, 0.852], [1.366, 1.625]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "lnorm")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    meanlog           NA     2.1555   1.9648   2.3461   0.0973       NA        NA
    sdlog             NA     0.9748   0.8938   1.0630   0.0431       NA        NA
    groupMedium   0.3338    -0.6386  -0.8670  -0.4101   0.1166   0.5280    0.4202
    groupPoor     0.3324    -1.2829  -1.5100  -1.0557   0.1159   0.2772    0.2209
                 U95%
    meanlog           NA
    sdlog             NA
    groupMedium   0.6636
    groupPoor     0.3479

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -790.7651, df = 4
    AIC = 1589.53
flexsurv gamma bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.377, -0.584], ends: [[-4.534, -3.784], [-2.642, -2.122], [-0.808, -0.353], [0.643, 1.117]]}
  - {at: {group: Poor}, curve: [-0.575, 1.014], ends: [[-2.435, -1.991], [-0.719, -0.435], [0.873, 1.16], [2.151, 2.467]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "gamma")

    Estimates:
                 data mean  est     L95%    U95%    se      exp(est)  L95%
    shape            NA     1.7080  1.4859  1.9634  0.1214      NA        NA
    rate             NA     0.1632  0.1211  0.2197  0.0248      NA        NA
    groupMedium  0.3338     0.6015  0.3667  0.8364  0.1198  1.8249    1.4429
    groupPoor    0.3324     1.2099  0.9796  1.4402  0.1175  3.3532    2.6633
                 U95%
    shape            NA
    rate             NA
    groupMedium  2.3081
    groupPoor    4.2217

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -805.798, df = 4
    AIC = 1619.596
flexsurv gengamma bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.505, -0.55], ends: [[-7.311, -5.195], [-2.82, -2.188], [-0.727, -0.385], [0.242, 0.581]]}
  - {at: {group: Poor}, curve: [-0.463, 0.536], ends: [[-2.367, -1.854], [-0.605, -0.332], [0.365, 0.697], [0.869, 1.361]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(recyrs, censrec) ~ group, data = bc,
        dist = "gengamma")

    Estimates:
                 data mean  est      L95%     U95%     se       exp(est)  L95%
    mu                NA     1.9387   1.6823   2.1951   0.1308       NA        NA
    sigma             NA     1.0561   0.9623   1.1591   0.0501       NA        NA
    Q                 NA    -0.5932  -1.0596  -0.1269   0.2379       NA        NA
    groupMedium   0.3338    -0.6496  -0.8684  -0.4307   0.1116   0.5223    0.4196
    groupPoor     0.3324    -1.2829  -1.5021  -1.0637   0.1119   0.2772    0.2227
                 U95%
    mu                NA
    sigma             NA
    Q                 NA
    groupMedium   0.6500
    groupPoor     0.3452

    N = 686,  Events: 299,  Censored: 387
    Total time at risk: 2113.425
    Log-likelihood = -787.5683, df = 5
    AIC = 1585.137
survreg exponential lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.334, 0.87], ends: [[-1.691, -1.174], [-0.592, -0.075], [0.612, 1.129], [1.711, 2.227]]}
  - {at: {sex: men, age: 74}, curve: [0.041, 1.245], ends: [[-1.278, -0.839], [-0.18, 0.26], [1.024, 1.464], [2.123, 2.563]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "exponential")
                   Value Std. Error     z      p
    (Intercept)  6.84061    0.58748 11.64 <2e-16
    sexwomen     0.48093    0.16709  2.88  0.004
    age         -0.01562    0.00911 -1.72  0.086

    Scale fixed at 1

    Exponential distribution
    Loglik(model)= -1156.1   Loglik(intercept only)= -1162.3
    	Chisq= 12.48 on 2 degrees of freedom, p= 0.002
    Number of Newton-Raphson Iterations: 4
    n= 228
survreg weibull lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.422, 1.174], ends: [[-2.216, -1.57], [-0.689, -0.163], [0.898, 1.469], [2.277, 3.021]]}
  - {at: {sex: men, age: 74}, curve: [-0.032, 1.564], ends: [[-1.794, -1.214], [-0.261, 0.188], [1.319, 1.827], [2.687, 3.389]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "weibull")
                   Value Std. Error     z       p
    (Intercept)  6.65694    0.44752 14.88 < 2e-16
    sexwomen     0.38209    0.12748  3.00  0.0027
    age         -0.01226    0.00696 -1.76  0.0781
    Log(scale)  -0.28230    0.06188 -4.56 5.1e-06

    Scale= 0.754

    Weibull distribution
    Loglik(model)= -1147.1   Loglik(intercept only)= -1153.9
    	Chisq= 13.59 on 2 degrees of freedom, p= 0.0011
    Number of Newton-Raphson Iterations: 5
    n= 228
survreg loglogistic lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.334, 0.825], ends: [[-2.374, -1.594], [-0.616, -0.068], [0.638, 1.004], [1.272, 1.563]]}
  - {at: {sex: men, age: 74}, curve: [0.062, 1.04], ends: [[-1.788, -1.101], [-0.165, 0.272], [0.889, 1.187], [1.425, 1.677]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "loglogistic")
                   Value Std. Error     z       p
    (Intercept)  6.39982    0.49256 12.99 < 2e-16
    sexwomen     0.47751    0.14036  3.40 0.00067
    age         -0.01401    0.00771 -1.82 0.06946
    Log(scale)  -0.56991    0.06543 -8.71 < 2e-16

    Scale= 0.566

    Log logistic distribution
    Loglik(model)= -1152.9   Loglik(intercept only)= -1160.9
    	Chisq= 16.07 on 2 degrees of freedom, p= 0.00032
    Number of Newton-Raphson Iterations: 4
    n= 228
survreg lognormal lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.404, 0.701], ends: [[-2.328, -1.495], [-0.682, -0.143], [0.49, 0.91], [1.234, 1.62]]}
  - {at: {sex: men, age: 74}, curve: [0.162, 1.097], ends: [[-1.358, -0.787], [-0.041, 0.36], [0.922, 1.274], [1.557, 1.902]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "lognormal")
                   Value Std. Error     z       p
    (Intercept)  6.92724    0.54168 12.79 < 2e-16
    sexwomen     0.51925    0.15515  3.35 0.00082
    age         -0.02336    0.00839 -2.78 0.00536
    Log(scale)   0.05134    0.05602  0.92 0.35943

    Scale= 1.05

    Log Normal distribution
    Loglik(model)= -1158.8   Loglik(intercept only)= -1169.3
    	Chisq= 21.04 on 2 degrees of freedom, p= 2.7e-05
    Number of Newton-Raphson Iterations: 3
    n= 228
flexsurv exp lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.334, 0.87], ends: [[-1.69, -1.176], [-0.591, -0.077], [0.613, 1.127], [1.711, 2.226]]}
  - {at: {sex: men, age: 74}, curve: [0.041, 1.245], ends: [[-1.278, -0.839], [-0.179, 0.26], [1.025, 1.464], [2.123, 2.562]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "exp")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    rate             NA   0.001069   0.000338   0.003382   0.000628         NA
    sexwomen   0.394737  -0.480935  -0.808434  -0.153436   0.167094   0.618205
    age       62.447368   0.015619  -0.002228   0.033466   0.009106   1.015741
              L95%       U95%
    rate             NA         NA
    sexwomen   0.445555   0.857756
    age        0.997774   1.034032

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1156.099, df = 3
    AIC = 2318.198
flexsurv weibull lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.422, 1.174], ends: [[-2.215, -1.571], [-0.689, -0.163], [0.899, 1.467], [2.276, 3.019]]}
  - {at: {sex: men, age: 74}, curve: [-0.032, 1.564], ends: [[-1.794, -1.213], [-0.262, 0.19], [1.32, 1.828], [2.687, 3.389]]}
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
flexsurv weibullPH lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.422, 1.174], ends: [[-2.183, -1.539], [-0.67, -0.143], [0.91, 1.484], [2.294, 3.043]]}
  - {at: {sex: men, age: 74}, curve: [-0.032, 1.564], ends: [[-1.76, -1.18], [-0.245, 0.209], [1.33, 1.846], [2.708, 3.416]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "weibullPH")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.33e+00   1.17e+00   1.50e+00   8.21e-02         NA
    scale            NA   1.47e-04   3.19e-05   6.73e-04   1.14e-04         NA
    sexwomen   3.95e-01  -5.07e-01  -8.34e-01  -1.79e-01   1.67e-01   6.02e-01
    age        6.24e+01   1.63e-02  -1.75e-03   3.43e-02   9.19e-03   1.02e+00
              L95%       U95%
    shape            NA         NA
    scale            NA         NA
    sexwomen   4.34e-01   8.36e-01
    age        9.98e-01   1.03e+00

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1147.054, df = 4
    AIC = 2302.109
flexsurv gompertz lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.469, 1.309], ends: [[-2.009, -1.426], [-0.731, -0.207], [1.071, 1.554], [3.548, 5.369]]}
  - {at: {sex: men, age: 74}, curve: [-0.08, 1.699], ends: [[-1.585, -1.072], [-0.305, 0.145], [1.496, 1.908], [3.942, 5.758]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "gompertz")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   0.001394   0.000850   0.001939   0.000278         NA
    rate             NA   0.000727   0.000223   0.002366   0.000438         NA
    sexwomen   0.394737  -0.489342  -0.816651  -0.162033   0.166997   0.613030
    age       62.447368   0.016214  -0.001795   0.034224   0.009189   1.016347
              L95%       U95%
    shape            NA         NA
    rate             NA         NA
    sexwomen   0.441909   0.850413
    age        0.998207   1.034816

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1148.904, df = 4
    AIC = 2305.807
flexsurv llogis lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.334, 0.825], ends: [[-2.373, -1.595], [-0.615, -0.07], [0.638, 1.004], [1.272, 1.562]]}
  - {at: {sex: men, age: 74}, curve: [0.062, 1.04], ends: [[-1.789, -1.098], [-0.166, 0.275], [0.888, 1.188], [1.424, 1.677]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "llogis")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.77e+00   1.56e+00   2.01e+00   1.16e-01         NA
    scale            NA   6.02e+02   2.29e+02   1.58e+03   2.97e+02         NA
    sexwomen   3.95e-01   4.78e-01   2.02e-01   7.53e-01   1.40e-01   1.61e+00
    age        6.24e+01  -1.40e-02  -2.91e-02   1.13e-03   7.72e-03   9.86e-01
              L95%       U95%
    shape            NA         NA
    scale            NA         NA
    sexwomen   1.22e+00   2.12e+00
    age        9.71e-01   1.00e+00

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1152.897, df = 4
    AIC = 2313.794
flexsurv lnorm lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.404, 0.701], ends: [[-2.328, -1.494], [-0.682, -0.143], [0.491, 0.909], [1.235, 1.619]]}
  - {at: {sex: men, age: 74}, curve: [0.162, 1.097], ends: [[-1.359, -0.784], [-0.041, 0.361], [0.923, 1.274], [1.557, 1.902]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "lnorm")

    Estimates:
              data mean  est       L95%      U95%      se        exp(est)  L95%
    meanlog         NA    6.92724   5.86551   7.98898   0.54171        NA        NA
    sdlog           NA    1.05268   0.94322   1.17483   0.05897        NA        NA
    sexwomen   0.39474    0.51925   0.21516   0.82335   0.15515   1.68077   1.24006
    age       62.44737   -0.02336  -0.03980  -0.00691   0.00839   0.97691   0.96098
              U95%
    meanlog         NA
    sdlog           NA
    sexwomen   2.27811
    age        0.99311

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1158.75, df = 4
    AIC = 2325.5
flexsurv gamma lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.385, 1.102], ends: [[-2.225, -1.543], [-0.651, -0.123], [0.85, 1.36], [2.085, 2.61]]}
  - {at: {sex: men, age: 74}, curve: [0.01, 1.46], ends: [[-1.745, -1.167], [-0.215, 0.231], [1.243, 1.683], [2.451, 2.911]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "gamma")

    Estimates:
              data mean  est        L95%       U95%       se         exp(est)
    shape            NA   1.523610   1.263200   1.837703   0.145705         NA
    rate             NA   0.002043   0.000795   0.005249   0.000984         NA
    sexwomen   0.394737  -0.413945  -0.672636  -0.155254   0.131988   0.661037
    age       62.447368   0.012828  -0.001285   0.026941   0.007201   1.012911
              L95%       U95%
    shape            NA         NA
    rate             NA         NA
    sexwomen   0.510361   0.856198
    age        0.998716   1.027308

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1147.425, df = 4
    AIC = 2302.85
flexsurv gengamma lung ~ sex + age:
  inputs: {t: {range: [0, 1022]}, sex: {categories: [men, women]}, age: {mean: '62.4', sd: '9.1'}}
  events: 165
  band:
  - {at: {sex: men, age: 50}, curve: [-0.407, 1.186], ends: [[-2.204, -1.553], [-0.676, -0.149], [0.884, 1.52], [2.056, 3.399]]}
  - {at: {sex: men, age: 74}, curve: [-0.041, 1.55], ends: [[-1.803, -1.208], [-0.297, 0.186], [1.265, 1.856], [2.374, 3.798]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ sex + age, data = lung,
        dist = "gengamma")

    Estimates:
              data mean  est       L95%      U95%      se        exp(est)  L95%
    mu              NA    6.60443   5.73033   7.47853   0.44598        NA        NA
    sigma           NA    0.75606   0.62961   0.90791   0.07060        NA        NA
    Q               NA    0.99011   0.57019   1.41002   0.21425        NA        NA
    sexwomen   0.39474    0.38404   0.12619   0.64189   0.13156   1.46821   1.13450
    age       62.44737   -0.01149  -0.02529   0.00231   0.00704   0.98857   0.97502
              U95%
    mu              NA
    sigma           NA
    Q               NA
    sexwomen   1.90007
    age        1.00231

    N = 228,  Events: 165,  Censored: 63
    Total time at risk: 69593
    Log-likelihood = -1147.059, df = 5
    AIC = 2304.118
survreg exponential veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.408, 2.612], ends: [[-0.006, 0.624], [1.093, 1.723], [2.297, 2.927], [3.396, 4.025]]}
  - {at: {trt: test, karno: 80}, curve: [0.178, 1.382], ends: [[-1.221, -0.619], [-0.122, 0.479], [1.082, 1.683], [2.18, 2.782]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "exponential")
                     Value Std. Error     z       p
    (Intercept)    3.31757    0.47407  7.00 2.6e-12
    trttest       -1.09535    0.58853 -1.86  0.0627
    karno          0.02444    0.00781  3.13  0.0018
    trttest:karno  0.01684    0.00969  1.74  0.0822

    Scale fixed at 1

    Exponential distribution
    Loglik(model)= -724.3   Loglik(intercept only)= -751.2
    	Chisq= 53.78 on 3 degrees of freedom, p= 1.3e-11
    Number of Newton-Raphson Iterations: 5
    n= 137
survreg weibull veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.407, 2.611], ends: [[-0.015, 0.623], [1.085, 1.739], [2.243, 3.005], [3.27, 4.186]]}
  - {at: {trt: test, karno: 80}, curve: [0.178, 1.382], ends: [[-1.266, -0.599], [-0.127, 0.477], [1.07, 1.709], [2.119, 2.871]]}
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
survreg loglogistic veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.268, 1.699], ends: [[0.383, 0.889], [1.076, 1.449], [1.542, 1.853], [1.835, 2.121]]}
  - {at: {trt: test, karno: 80}, curve: [0.296, 1.11], ends: [[-1.38, -0.535], [-0.005, 0.568], [0.908, 1.3], [1.398, 1.72]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "loglogistic")
                     Value Std. Error     z       p
    (Intercept)    2.05476    0.43418  4.73 2.2e-06
    trttest       -0.34714    0.57967 -0.60    0.55
    karno          0.03660    0.00676  5.42 6.1e-08
    trttest:karno  0.00526    0.00920  0.57    0.57
    Log(scale)    -0.47849    0.07409 -6.46 1.1e-10

    Scale= 0.62

    Log logistic distribution
    Loglik(model)= -720   Loglik(intercept only)= -750.3
    	Chisq= 60.54 on 3 degrees of freedom, p= 4.5e-13
    Number of Newton-Raphson Iterations: 4
    n= 137
survreg lognormal veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.289, 1.895], ends: [[0.308, 0.819], [1.065, 1.512], [1.686, 2.106], [2.133, 2.544]]}
  - {at: {trt: test, karno: 80}, curve: [0.259, 1.122], ends: [[-1.264, -0.466], [-0.038, 0.54], [0.883, 1.359], [1.497, 1.937]]}
  printout: |
    Call:
    survreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "lognormal")
                     Value Std. Error     z       p
    (Intercept)    2.08630    0.45292  4.61 4.1e-06
    trttest       -0.51585    0.60329 -0.86    0.39
    karno          0.03645    0.00735  4.96 7.1e-07
    trttest:karno  0.00682    0.00983  0.69    0.49
    Log(scale)     0.10936    0.06256  1.75    0.08

    Scale= 1.12

    Log Normal distribution
    Loglik(model)= -721.1   Loglik(intercept only)= -749.5
    	Chisq= 56.71 on 3 degrees of freedom, p= 3e-12
    Number of Newton-Raphson Iterations: 4
    n= 137
flexsurv exp veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.408, 2.612], ends: [[-0.008, 0.623], [1.091, 1.722], [2.295, 2.926], [3.393, 4.024]]}
  - {at: {trt: test, karno: 80}, curve: [0.178, 1.382], ends: [[-1.22, -0.621], [-0.122, 0.478], [1.082, 1.682], [2.181, 2.781]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "exp")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    rate                 NA    0.03624   0.01431   0.09178   0.01718        NA
    trttest         0.49635    1.09535  -0.05815   2.24884   0.58853   2.99022
    karno          58.56934   -0.02444  -0.03976  -0.00912   0.00781   0.97585
    trttest:karno  28.75182   -0.01684  -0.03582   0.00215   0.00969   0.98330
                   L95%      U95%
    rate                 NA        NA
    trttest         0.94351   9.47678
    karno           0.96102   0.99092
    trttest:karno   0.96481   1.00215

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -724.3327, df = 4
    AIC = 1456.665
flexsurv weibull veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.407, 2.611], ends: [[-0.014, 0.623], [1.087, 1.739], [2.243, 3.006], [3.27, 4.189]]}
  - {at: {trt: test, karno: 80}, curve: [0.178, 1.382], ends: [[-1.267, -0.601], [-0.127, 0.477], [1.07, 1.709], [2.118, 2.873]]}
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
flexsurv weibullPH veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.407, 2.611], ends: [[0.002, 0.636], [1.094, 1.747], [2.251, 3.016], [3.282, 4.202]]}
  - {at: {trt: test, karno: 80}, curve: [0.178, 1.382], ends: [[-1.237, -0.574], [-0.11, 0.493], [1.079, 1.721], [2.13, 2.887]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "weibullPH")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    shape                NA    0.99968   0.87858   1.13747   0.06586        NA
    scale                NA    0.03629   0.01214   0.10853   0.02028        NA
    trttest         0.49635    1.09477  -0.08148   2.27102   0.60014   2.98850
    karno          58.56934   -0.02444  -0.03982  -0.00906   0.00785   0.97586
    trttest:karno  28.75182   -0.01683  -0.03618   0.00253   0.00988   0.98331
                   L95%      U95%
    shape                NA        NA
    scale                NA        NA
    trttest         0.92175   9.68930
    karno           0.96096   0.99098
    trttest:karno   0.96446   1.00253

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -724.3327, df = 5
    AIC = 1458.665
flexsurv gompertz veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.392, 2.484], ends: [[0.01, 0.643], [1.093, 1.692], [2.133, 2.861], [2.602, 4.32]]}
  - {at: {trt: test, karno: 80}, curve: [0.205, 1.297], ends: [[-1.203, -0.517], [-0.079, 0.492], [1.111, 1.501], [1.621, 2.938]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "gompertz")

    Estimates:
                   data mean  est        L95%       U95%       se         exp(est)
    shape                 NA  -0.000333  -0.001222   0.000557   0.000454         NA
    rate                  NA   0.037308   0.014698   0.094699   0.017731         NA
    trttest         0.496350   1.041494  -0.125208   2.208196   0.595267   2.833446
    karno          58.569343  -0.024314  -0.039574  -0.009054   0.007786   0.975979
    trttest:karno  28.751825  -0.015700  -0.035054   0.003654   0.009875   0.984423
                   L95%       U95%
    shape                 NA         NA
    rate                  NA         NA
    trttest         0.882313   9.099283
    karno           0.961199   0.990987
    trttest:karno   0.965553   1.003661

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -724.1839, df = 5
    AIC = 1458.368
flexsurv llogis veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.268, 1.699], ends: [[0.384, 0.888], [1.076, 1.448], [1.542, 1.852], [1.835, 2.121]]}
  - {at: {trt: test, karno: 80}, curve: [0.296, 1.11], ends: [[-1.38, -0.534], [-0.005, 0.569], [0.907, 1.3], [1.397, 1.719]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "llogis")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    shape                NA    1.61364   1.39554   1.86583   0.11955        NA
    scale                NA    7.80496   3.33134  18.28616   3.39038        NA
    trttest         0.49635   -0.34714  -1.48368   0.78941   0.57988   0.70671
    karno          58.56934    0.03660   0.02335   0.04986   0.00676   1.03728
    trttest:karno  28.75182    0.00526  -0.01278   0.02330   0.00920   1.00527
                   L95%      U95%
    shape                NA        NA
    scale                NA        NA
    trttest         0.22680   2.20209
    karno           1.02362   1.05112
    trttest:karno   0.98730   1.02357

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -719.9975, df = 5
    AIC = 1449.995
flexsurv lnorm veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.289, 1.895], ends: [[0.308, 0.819], [1.066, 1.513], [1.687, 2.106], [2.134, 2.544]]}
  - {at: {trt: test, karno: 80}, curve: [0.259, 1.122], ends: [[-1.264, -0.466], [-0.039, 0.537], [0.881, 1.357], [1.496, 1.935]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "lnorm")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    meanlog              NA    2.08630   1.19859   2.97401   0.45292        NA
    sdlog                NA    1.11556   0.98683   1.26109   0.06979        NA
    trttest         0.49635   -0.51585  -1.69828   0.66658   0.60329   0.59699
    karno          58.56934    0.03645   0.02204   0.05085   0.00735   1.03712
    trttest:karno  28.75182    0.00682  -0.01246   0.02609   0.00983   1.00684
                   L95%      U95%
    meanlog              NA        NA
    sdlog                NA        NA
    trttest         0.18300   1.94757
    karno           1.02228   1.05217
    trttest:karno   0.98762   1.02644

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -721.1211, df = 5
    AIC = 1452.242
flexsurv gamma veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.445, 2.669], ends: [[-0.002, 0.63], [1.126, 1.774], [2.334, 3.011], [3.432, 4.125]]}
  - {at: {trt: test, karno: 80}, curve: [0.176, 1.417], ends: [[-1.317, -0.65], [-0.124, 0.478], [1.113, 1.733], [2.214, 2.865]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "gamma")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    shape                NA    1.07198   0.86566   1.32749   0.11692        NA
    rate                 NA    0.03918   0.01562   0.09829   0.01839        NA
    trttest         0.49635    1.08889  -0.02289   2.20067   0.56725   2.97097
    karno          58.56934   -0.02454  -0.03930  -0.00978   0.00753   0.97576
    trttest:karno  28.75182   -0.01673  -0.03502   0.00156   0.00933   0.98341
                   L95%      U95%
    shape                NA        NA
    rate                 NA        NA
    trttest         0.97737   9.03109
    karno           0.96147   0.99027
    trttest:karno   0.96558   1.00156

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -724.1302, df = 5
    AIC = 1458.26
flexsurv gengamma veteran ~ trt * karno:
  inputs: {t: {range: [0, 999]}, trt: {categories: [standard, test]}, karno: {mean: '58.6', sd: '20.0'}}
  events: 128
  band:
  - {at: {trt: standard, karno: 40}, curve: [1.378, 2.136], ends: [[0.229, 0.799], [1.111, 1.639], [1.788, 2.52], [2.244, 3.306]]}
  - {at: {trt: test, karno: 80}, curve: [0.255, 1.231], ends: [[-1.279, -0.514], [-0.053, 0.54], [0.947, 1.521], [1.6, 2.353]]}
  printout: |
    Call:
    flexsurvreg(formula = Surv(time, status) ~ trt * karno, data = veteran,
        dist = "gengamma")

    Estimates:
                   data mean  est       L95%      U95%      se        exp(est)
    mu                   NA    2.44746   1.42288   3.47205   0.52276        NA
    sigma                NA    1.08004   0.94692   1.23187   0.07248        NA
    Q                    NA    0.31997  -0.10672   0.74665   0.21770        NA
    trttest         0.49635   -0.63634  -1.81539   0.54271   0.60157   0.52922
    karno          58.56934    0.03314   0.01788   0.04840   0.00779   1.03369
    trttest:karno  28.75182    0.00904  -0.01026   0.02833   0.00984   1.00908
                   L95%      U95%
    mu                   NA        NA
    sigma                NA        NA
    Q                    NA        NA
    trttest         0.16277   1.72066
    karno           1.01804   1.04959
    trttest:karno   0.98980   1.02873

    N = 137,  Events: 128,  Censored: 9
    Total time at risk: 16663
    Log-likelihood = -720.0187, df = 6
    AIC = 1452.037
lifelines ExponentialFitter rossi ~ 1:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.41, -1.206], ends: [[-3.652, -3.342], [-2.554, -2.243], [-1.35, -1.039], [-0.251, 0.059]]}
  printout: |
    <lifelines.ExponentialFitter:"Exponential_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -701.98
                   hypothesis = lambda_ != 0

    ---
              coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 173.76     16.27          141.87          205.66

             cmp to     z      p  -log2(p)
    lambda_    0.00 10.68 <0.005     85.99
    ---
    AIC = 1405.95
lifelines ExponentialFitter rossi ~ 1, 4 decimals:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.41, -1.206], ends: [[-3.652, -3.342], [-2.554, -2.243], [-1.35, -1.039], [-0.251, 0.059]]}
  printout: |
    <lifelines.ExponentialFitter:"Exponential_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -701.9770
                   hypothesis = lambda_ != 0

    ---
                coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 173.7632   16.2744        141.8659        205.6605

             cmp to       z      p  -log2(p)
    lambda_  0.0000 10.6771 <5e-05   85.9882
    ---
    AIC = 1405.9541
lifelines WeibullFitter rossi ~ 1:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.826, -1.183], ends: [[-4.771, -3.815], [-3.082, -2.522], [-1.319, -0.994], [0.083, 0.654]]}
  printout: |
    <lifelines.WeibullFitter:"Weibull_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.62
                   hypothesis = lambda_ != 1, rho_ != 1

    ---
              coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 123.68     13.34           97.53          149.83
    rho_      1.37      0.12            1.12            1.61

             cmp to    z      p  -log2(p)
    lambda_    1.00 9.19 <0.005     64.53
    rho_       1.00 2.96 <0.005      8.36
    ---
    AIC = 1397.25
lifelines WeibullFitter rossi ~ 1, 4 decimals:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.826, -1.183], ends: [[-4.771, -3.815], [-3.082, -2.522], [-1.319, -0.994], [0.083, 0.654]]}
  printout: |
    <lifelines.WeibullFitter:"Weibull_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.6244
                   hypothesis = lambda_ != 1, rho_ != 1

    ---
                coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 123.6771   13.3417         97.5277        149.8264
    rho_      1.3651    0.1232          1.1237          1.6066

             cmp to      z      p  -log2(p)
    lambda_  1.0000 9.1950 <5e-05   64.5314
    rho_     1.0000 2.9640 0.0030    8.3635
    ---
    AIC = 1397.2488
lifelines LogLogisticFitter rossi ~ 1:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.824, -1.186], ends: [[-4.872, -3.894], [-3.088, -2.525], [-1.323, -1.005], [-0.15, 0.242]]}
  printout: |
    <lifelines.LogLogisticFitter:"LogLogistic_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.67
                   hypothesis = alpha_ != 1, beta_ != 1

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    alpha_ 104.98     10.82           83.78          126.19
    beta_    1.47      0.13            1.21            1.72

            cmp to    z      p  -log2(p)
    alpha_    1.00 9.61 <0.005     70.26
    beta_     1.00 3.63 <0.005     11.76
    ---
    AIC = 1397.35
lifelines LogLogisticFitter rossi ~ 1, 4 decimals:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.824, -1.186], ends: [[-4.872, -3.894], [-3.088, -2.525], [-1.323, -1.005], [-0.15, 0.242]]}
  printout: |
    <lifelines.LogLogisticFitter:"LogLogistic_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.6745
                   hypothesis = alpha_ != 1, beta_ != 1

    ---
               coef  se(coef)  coef lower 95%  coef upper 95%
    alpha_ 104.9840   10.8175         83.7821        126.1859
    beta_    1.4653    0.1283          1.2138          1.7169

            cmp to      z      p  -log2(p)
    alpha_  1.0000 9.6126 <5e-05   70.2597
    beta_   1.0000 3.6254 0.0003   11.7590
    ---
    AIC = 1397.3489
lifelines LogNormalFitter rossi ~ 1:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.73, -1.2], ends: [[-5.288, -4.139], [-3.023, -2.491], [-1.352, -1.042], [-0.352, 0.015]]}
  printout: |
    <lifelines.LogNormalFitter:"LogNormal_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -697.91
                   hypothesis = mu_ != 0, sigma_ != 1

    ---
            coef  se(coef)  coef lower 95%  coef upper 95%
    mu_     4.83      0.13            4.58            5.07
    sigma_  1.36      0.10            1.15            1.56

            cmp to     z      p  -log2(p)
    mu_       0.00 38.52 <0.005       inf
    sigma_    1.00  3.43 <0.005     10.72
    ---
    AIC = 1399.82
lifelines LogNormalFitter rossi ~ 1, 4 decimals:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.73, -1.2], ends: [[-5.288, -4.139], [-3.023, -2.491], [-1.352, -1.042], [-0.352, 0.015]]}
  printout: |
    <lifelines.LogNormalFitter:"LogNormal_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -697.9104
                   hypothesis = mu_ != 0, sigma_ != 1

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    mu_    4.8251    0.1253          4.5796          5.0706
    sigma_ 1.3591    0.1046          1.1542          1.5640

            cmp to       z      p  -log2(p)
    mu_     0.0000 38.5221 <5e-05       inf
    sigma_  1.0000  3.4343 0.0006   10.7169
    ---
    AIC = 1399.8208
lifelines GeneralizedGammaFitter rossi ~ 1:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.819, -1.184], ends: [[-4.92, -3.776], [-3.095, -2.382], [-1.332, -1.022], [-0.357, 0.981]]}
  printout: |
    <lifelines.GeneralizedGammaFitter:"GeneralizedGamma_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.58
                   hypothesis = mu_ != 0, ln_sigma_ != 0, lambda_ != 1

    ---
               coef  se(coef)  coef lower 95%  coef upper 95%
    mu_        4.83      0.12            4.60            5.06
    ln_sigma_ -0.15      0.42           -0.98            0.67
    lambda_    0.78      0.60           -0.39            1.95

               cmp to     z      p  -log2(p)
    mu_          0.00 41.28 <0.005       inf
    ln_sigma_    0.00 -0.37   0.71      0.49
    lambda_      1.00 -0.37   0.71      0.50
    ---
    AIC = 1399.15
lifelines GeneralizedGammaFitter rossi ~ 1, 4 decimals:
  inputs: {t: {range: [0, 52.0]}}
  events: 114
  band:
  - {at: {}, curve: [-2.819, -1.184], ends: [[-4.92, -3.776], [-3.095, -2.382], [-1.332, -1.022], [-0.357, 0.981]]}
  printout: |
    <lifelines.GeneralizedGammaFitter:"GeneralizedGamma_estimate", fitted with 432 total observations, 318 right-censored observations>
       number of observations = 432
    number of events observed = 114
               log-likelihood = -696.5759
                   hypothesis = mu_ != 0, ln_sigma_ != 0, lambda_ != 1

    ---
                 coef  se(coef)  coef lower 95%  coef upper 95%
    mu_        4.8317    0.1170          4.6023          5.0611
    ln_sigma_ -0.1549    0.4223         -0.9825          0.6727
    lambda_    0.7782    0.5956         -0.3891          1.9455

               cmp to       z      p  -log2(p)
    mu_        0.0000 41.2823 <5e-05       inf
    ln_sigma_  0.0000 -0.3669 0.7137    0.4867
    lambda_    1.0000 -0.3724 0.7096    0.4950
    ---
    AIC = 1399.1517
lifelines ExponentialFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.174, 0.03], ends: [[-2.363, -2.172], [-1.265, -1.074], [-0.061, 0.13], [1.038, 1.229]]}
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
lifelines ExponentialFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.174, 0.03], ends: [[-2.363, -2.172], [-1.265, -1.074], [-0.061, 0.13], [1.038, 1.229]]}
  printout: |
    <lifelines.ExponentialFitter:"Exponential_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -883.7308
                   hypothesis = lambda_ != 0

    ---
              coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 7.0683    0.4088          6.2671          7.8695

             cmp to       z      p  -log2(p)
    lambda_  0.0000 17.2916 <5e-05  220.1254
    ---
    AIC = 1769.4616
lifelines WeibullFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.918, -2.519], [-1.435, -1.208], [0.1, 0.331], [1.41, 1.816]]}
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
lifelines WeibullFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.918, -2.519], [-1.435, -1.208], [0.1, 0.331], [1.41, 1.816]]}
  printout: |
    <lifelines.WeibullFitter:"Weibull_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -873.2071
                   hypothesis = lambda_ != 1, rho_ != 1

    ---
              coef  se(coef)  coef lower 95%  coef upper 95%
    lambda_ 6.1914    0.3148          5.5745          6.8083
    rho_    1.2715    0.0633          1.1475          1.3955

             cmp to       z      p  -log2(p)
    lambda_  1.0000 16.4931 <5e-05  200.5982
    rho_     1.0000  4.2916 <5e-05   15.7825
    ---
    AIC = 1750.4141
lifelines LogLogisticFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.026, -2.612], [-1.365, -1.137], [0.026, 0.225], [0.818, 1.019]]}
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
lifelines LogLogisticFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.026, -2.612], [-1.365, -1.137], [0.026, 0.225], [0.818, 1.019]]}
  printout: |
    <lifelines.LogLogisticFitter:"LogLogistic_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -863.8779
                   hypothesis = alpha_ != 1, beta_ != 1

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    alpha_ 4.5025    0.2396          4.0330          4.9720
    beta_  1.5325    0.0746          1.3862          1.6787

            cmp to       z      p  -log2(p)
    alpha_  1.0000 14.6211 <5e-05  158.4093
    beta_   1.0000  7.1373 <5e-05   39.9347
    ---
    AIC = 1731.7558
lifelines LogNormalFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.233, -2.769], [-1.342, -1.127], [-0.019, 0.185], [0.81, 1.048]]}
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
lifelines LogNormalFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.233, -2.769], [-1.342, -1.127], [-0.019, 0.185], [0.81, 1.048]]}
  printout: |
    <lifelines.LogNormalFitter:"LogNormal_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -854.8157
                   hypothesis = mu_ != 0, sigma_ != 1

    ---
             coef  se(coef)  coef lower 95%  coef upper 95%
    mu_    1.5226    0.0564          1.4119          1.6332
    sigma_ 1.1138    0.0499          1.0160          1.2117

            cmp to       z      p  -log2(p)
    mu_     0.0000 26.9740 <5e-05  529.9311
    sigma_  1.0000  2.2804 0.0226    5.4686
    ---
    AIC = 1713.6314
lifelines GeneralizedGammaFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.152, -0.038], ends: [[-3.309, -2.821], [-1.264, -1.042], [-0.16, 0.07], [0.388, 0.757]]}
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
lifelines GeneralizedGammaFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.152, -0.038], ends: [[-3.309, -2.821], [-1.264, -1.042], [-0.16, 0.07], [0.388, 0.757]]}
  printout: |
    <lifelines.GeneralizedGammaFitter:"GeneralizedGamma_estimate", fitted with 686 total observations, 387 right-censored observations>
       number of observations = 686
    number of events observed = 299
               log-likelihood = -850.0093
                   hypothesis = mu_ != 0, ln_sigma_ != 0, lambda_ != 1

    ---
                 coef  se(coef)  coef lower 95%  coef upper 95%
    mu_        1.1802    0.1323          0.9208          1.4396
    ln_sigma_  0.2219    0.0459          0.1320          0.3118
    lambda_   -0.8363    0.2645         -1.3546         -0.3180

               cmp to       z      p  -log2(p)
    mu_        0.0000  8.9178 <5e-05   60.8668
    ln_sigma_  0.0000  4.8382 <5e-05   19.5420
    lambda_    1.0000 -6.9434 <5e-05   37.9262
    ---
    AIC = 1706.0187
lifelines WeibullAFTFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.927, -2.528], [-1.44, -1.213], [0.097, 0.327], [1.411, 1.816]]}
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
lifelines WeibullAFTFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.324, 0.207], ends: [[-2.927, -2.528], [-1.44, -1.213], [0.097, 0.327], [1.411, 1.816]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -873.2071
             time fit was run = 2027-01-04 11:46:40 UTC

    ---
                        coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept 1.8232    6.1914    0.0508          1.7235          1.9228              5.6042              6.8401
    rho_    Intercept 0.2402    1.2715    0.0498          0.1427          0.3377              1.1534              1.4018

                       cmp to       z      p  -log2(p)
    param   covariate
    lambda_ Intercept  0.0000 35.8620 <5e-05  933.2064
    rho_    Intercept  0.0000  4.8277 <5e-05   19.4655
    ---
    Concordance = 0.5000
    AIC = 1750.4141
    log-likelihood ratio test = 0.0000 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines LogLogisticAFTFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.035, -2.62], [-1.369, -1.142], [0.024, 0.222], [0.819, 1.02]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -863.88
             time fit was run = 2027-01-04 11:46:41 UTC

    ---
                      coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept  1.50      4.50      0.05            1.40            1.61                4.06                5.00
    beta_  Intercept  0.43      1.53      0.05            0.33            0.52                1.39                1.69

                      cmp to     z      p  -log2(p)
    param  covariate
    alpha_ Intercept    0.00 28.28 <0.005    581.97
    beta_  Intercept    0.00  8.77 <0.005     58.90
    ---
    Concordance = 0.50
    AIC = 1731.76
    log-likelihood ratio test = -0.00 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines LogLogisticAFTFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.254, 0.121], ends: [[-3.035, -2.62], [-1.369, -1.142], [0.024, 0.222], [0.819, 1.02]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -863.8779
             time fit was run = 2027-01-04 11:46:41 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept 1.5045    4.5021    0.0532          1.4003          1.6088              4.0562              4.9969
    beta_  Intercept 0.4267    1.5323    0.0487          0.3313          0.5222              1.3928              1.6857

                      cmp to       z      p  -log2(p)
    param  covariate
    alpha_ Intercept  0.0000 28.2780 <5e-05  581.9725
    beta_  Intercept  0.0000  8.7657 <5e-05   58.9025
    ---
    Concordance = 0.5000
    AIC = 1731.7558
    log-likelihood ratio test = -0.0000 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines LogNormalAFTFitter bc ~ 1:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.225, -2.763], [-1.341, -1.126], [-0.02, 0.184], [0.808, 1.046]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -854.82
             time fit was run = 2027-01-04 11:46:41 UTC

    ---
                      coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept  1.52      4.58      0.06            1.41            1.63                4.10                5.12
    sigma_ Intercept  0.11      1.11      0.04            0.02            0.20                1.02                1.22

                      cmp to     z      p  -log2(p)
    param  covariate
    mu_    Intercept    0.00 26.97 <0.005    529.94
    sigma_ Intercept    0.00  2.41   0.02      5.95
    ---
    Concordance = 0.50
    AIC = 1713.63
    log-likelihood ratio test = 0.00 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines LogNormalAFTFitter bc ~ 1, 4 decimals:
  inputs: {t: {range: [0, 7.285]}}
  events: 299
  band:
  - {at: {}, curve: [-1.232, 0.079], ends: [[-3.225, -2.763], [-1.341, -1.126], [-0.02, 0.184], [0.808, 1.046]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -854.8157
             time fit was run = 2027-01-04 11:46:41 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept 1.5226    4.5840    0.0564          1.4119          1.6332              4.1039              5.1203
    sigma_ Intercept 0.1078    1.1138    0.0448          0.0200          0.1956              1.0202              1.2161

                      cmp to       z      p  -log2(p)
    param  covariate
    mu_    Intercept  0.0000 26.9742 <5e-05  529.9401
    sigma_ Intercept  0.0000  2.4054 0.0162    5.9519
    ---
    Concordance = 0.5000
    AIC = 1713.6314
    log-likelihood ratio test = 0.0000 on 0 df
    -log2(p) of ll-ratio test = nan
lifelines WeibullAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.21, 1.384], ends: [[-1.924, -1.432], [-0.375, -0.052], [1.195, 1.589], [2.544, 3.165]]}
  - {at: {sex: women}, curve: [-0.734, 0.861], ends: [[-2.503, -1.903], [-0.969, -0.505], [0.617, 1.123], [1.987, 2.681]]}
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
lifelines WeibullAFTFitter lung ~ sex, 4 decimals:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.21, 1.384], ends: [[-1.924, -1.432], [-0.375, -0.052], [1.195, 1.589], [2.544, 3.165]]}
  - {at: {sex: women}, curve: [-0.734, 0.861], ends: [[-2.503, -1.903], [-0.969, -0.505], [0.617, 1.123], [1.987, 2.681]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1148.6516
             time fit was run = 2027-01-04 11:46:42 UTC

    ---
                           coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept    5.8842  359.3017    0.0720          5.7431          6.0252            312.0344            413.7292
            sex[T.women] 0.3956    1.4852    0.1276          0.1454          0.6458              1.1565              1.9074
    rho_    Intercept    0.2809    1.3244    0.0619          0.1596          0.4023              1.1730              1.4952

                          cmp to       z      p  -log2(p)
    param   covariate
    lambda_ Intercept     0.0000 81.7640 <5e-05       inf
            sex[T.women]  0.0000  3.0989 0.0019    9.0081
    rho_    Intercept     0.0000  4.5370 <5e-05   17.4189
    ---
    Concordance = 0.5786
    AIC = 2303.3031
    log-likelihood ratio test = 10.3992 on 1 df
    -log2(p) of ll-ratio test = 9.6316
lifelines LogLogisticAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.115, 0.944], ends: [[-1.962, -1.417], [-0.284, 0.048], [0.812, 1.077], [1.37, 1.612]]}
  - {at: {sex: women}, curve: [-0.755, 0.587], ends: [[-2.888, -2.136], [-1.018, -0.507], [0.407, 0.764], [1.133, 1.421]]}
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
lifelines LogLogisticAFTFitter lung ~ sex, 4 decimals:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.115, 0.944], ends: [[-1.962, -1.417], [-0.284, 0.048], [0.812, 1.077], [1.37, 1.612]]}
  - {at: {sex: women}, curve: [-0.755, 0.587], ends: [[-2.888, -2.136], [-1.018, -0.507], [0.407, 0.764], [1.133, 1.421]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1154.5859
             time fit was run = 2027-01-04 11:46:42 UTC

    ---
                          coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept    5.5201  249.6631    0.0849          5.3538          5.6864            211.4076            294.8413
           sex[T.women] 0.4942    1.6392    0.1393          0.2212          0.7672              1.2476              2.1538
    beta_  Intercept    0.5699    1.7681    0.0656          0.4413          0.6985              1.5547              2.0108

                         cmp to       z      p  -log2(p)
    param  covariate
    alpha_ Intercept     0.0000 65.0489 <5e-05       inf
           sex[T.women]  0.0000  3.5482 0.0004   11.3322
    beta_  Intercept     0.0000  8.6840 <5e-05   57.8610
    ---
    Concordance = 0.5786
    AIC = 2315.1718
    log-likelihood ratio test = 12.6894 on 1 df
    -log2(p) of ll-ratio test = 11.4091
lifelines LogNormalAFTFitter lung ~ sex:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.08, 0.911], ends: [[-1.632, -1.157], [-0.238, 0.077], [0.764, 1.064], [1.42, 1.735]]}
  - {at: {sex: women}, curve: [-0.697, 0.484], ends: [[-2.699, -1.916], [-0.947, -0.459], [0.292, 0.678], [1.071, 1.438]]}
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
lifelines LogNormalAFTFitter lung ~ sex, 4 decimals:
  inputs: {t: {range: [0, 1022.0]}, sex: {categories: [men, women]}}
  events: 165
  band:
  - {at: {sex: men}, curve: [-0.08, 0.911], ends: [[-1.632, -1.157], [-0.238, 0.077], [0.764, 1.064], [1.42, 1.735]]}
  - {at: {sex: women}, curve: [-0.697, 0.484], ends: [[-2.699, -1.916], [-0.947, -0.459], [0.292, 0.678], [1.071, 1.438]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 228 total observations, 63 right-censored observations>
                 duration col = 'time'
                    event col = 'status'
       number of observations = 228
    number of events observed = 165
               log-likelihood = -1162.6160
             time fit was run = 2027-01-04 11:46:43 UTC

    ---
                          coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept    5.4466  231.9651    0.0945          5.2614          5.6318            192.7465            279.1635
           sex[T.women] 0.5714    1.7707    0.1567          0.2643          0.8785              1.3025              2.4072
    sigma_ Intercept    0.0687    1.0711    0.0561         -0.0413          0.1787              0.9595              1.1957

                         cmp to       z      p  -log2(p)
    param  covariate
    mu_    Intercept     0.0000 57.6376 <5e-05       inf
           sex[T.women]  0.0000  3.6468 0.0003   11.8788
    sigma_ Intercept     0.0000  1.2241 0.2209    2.1784
    ---
    Concordance = 0.5786
    AIC = 2331.2320
    log-likelihood ratio test = 13.3061 on 1 df
    -log2(p) of ll-ratio test = 11.8842
lifelines WeibullAFTFitter bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.282, -0.621], ends: [[-4.11, -3.5], [-2.528, -2.043], [-0.853, -0.379], [0.617, 1.197]]}
  - {at: {group: Poor}, curve: [-0.609, 1.052], ends: [[-2.345, -1.921], [-0.754, -0.469], [0.892, 1.221], [2.326, 2.83]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -811.94
             time fit was run = 2027-01-04 11:46:44 UTC

    ---
                             coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept        2.44     11.42      0.11            2.22            2.65                9.18               14.21
            group[T.Medium] -0.61      0.54      0.13           -0.86           -0.36                0.42                0.69
            group[T.Poor]   -1.21      0.30      0.13           -1.46           -0.97                0.23                0.38
    rho_    Intercept        0.32      1.38      0.05            0.23            0.42                1.25                1.52

                             cmp to     z      p  -log2(p)
    param   covariate
    lambda_ Intercept          0.00 21.86 <0.005    349.41
            group[T.Medium]    0.00 -4.84 <0.005     19.52
            group[T.Poor]      0.00 -9.65 <0.005     70.83
    rho_    Intercept          0.00  6.65 <0.005     34.97
    ---
    Concordance = 0.68
    AIC = 1631.88
    log-likelihood ratio test = 122.53 on 2 df
    -log2(p) of ll-ratio test = 88.39
lifelines WeibullAFTFitter bc ~ group, 4 decimals:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.282, -0.621], ends: [[-4.11, -3.5], [-2.528, -2.043], [-0.853, -0.379], [0.617, 1.197]]}
  - {at: {group: Poor}, curve: [-0.609, 1.052], ends: [[-2.345, -1.921], [-0.754, -0.469], [0.892, 1.221], [2.326, 2.83]]}
  printout: |
    <lifelines.WeibullAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -811.9419
             time fit was run = 2027-01-04 11:46:44 UTC

    ---
                               coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param   covariate
    lambda_ Intercept        2.4356   11.4231    0.1114          2.2172          2.6540              9.1819             14.2113
            group[T.Medium] -0.6136    0.5414    0.1269         -0.8623         -0.3649              0.4222              0.6943
            group[T.Poor]   -1.2122    0.2975    0.1256         -1.4583         -0.9661              0.2326              0.3806
    rho_    Intercept        0.3218    1.3796    0.0484          0.2269          0.4167              1.2548              1.5170

                             cmp to       z      p  -log2(p)
    param   covariate
    lambda_ Intercept        0.0000 21.8578 <5e-05  349.4113
            group[T.Medium]  0.0000 -4.8353 <5e-05   19.5205
            group[T.Poor]    0.0000 -9.6535 <5e-05   70.8341
    rho_    Intercept        0.0000  6.6481 <5e-05   34.9711
    ---
    Concordance = 0.6782
    AIC = 1631.8838
    log-likelihood ratio test = 122.5303 on 2 df
    -log2(p) of ll-ratio test = 88.3869
lifelines LogLogisticAFTFitter bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.426, -0.565], ends: [[-4.686, -3.969], [-2.7, -2.163], [-0.778, -0.353], [0.444, 0.768]]}
  - {at: {group: Poor}, curve: [-0.453, 0.753], ends: [[-2.347, -1.888], [-0.603, -0.306], [0.64, 0.865], [1.275, 1.47]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -799.05
             time fit was run = 2027-01-04 11:46:45 UTC

    ---
                            coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept        2.14      8.48      0.10            1.94            2.33                6.99               10.29
           group[T.Medium] -0.62      0.54      0.12           -0.86           -0.39                0.42                0.68
           group[T.Poor]   -1.29      0.28      0.12           -1.52           -1.06                0.22                0.35
    beta_  Intercept        0.56      1.76      0.05            0.47            0.66                1.60                1.93

                            cmp to      z      p  -log2(p)
    param  covariate
    alpha_ Intercept          0.00  21.66 <0.005    343.04
           group[T.Medium]    0.00  -5.19 <0.005     22.22
           group[T.Poor]      0.00 -10.90 <0.005     89.43
    beta_  Intercept          0.00  11.64 <0.005    101.63
    ---
    Concordance = 0.68
    AIC = 1606.11
    log-likelihood ratio test = 129.65 on 2 df
    -log2(p) of ll-ratio test = 93.52
lifelines LogLogisticAFTFitter bc ~ group, 4 decimals:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.426, -0.565], ends: [[-4.686, -3.969], [-2.7, -2.163], [-0.778, -0.353], [0.444, 0.768]]}
  - {at: {group: Poor}, curve: [-0.453, 0.753], ends: [[-2.347, -1.888], [-0.603, -0.306], [0.64, 0.865], [1.275, 1.47]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -799.0526
             time fit was run = 2027-01-04 11:46:45 UTC

    ---
                              coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ Intercept        2.1380    8.4827    0.0987          1.9445          2.3315              6.9903             10.2937
           group[T.Medium] -0.6240    0.5358    0.1201         -0.8594         -0.3886              0.4234              0.6780
           group[T.Poor]   -1.2889    0.2756    0.1183         -1.5208         -1.0571              0.2185              0.3475
    beta_  Intercept        0.5630    1.7559    0.0484          0.4682          0.6578              1.5971              1.9305

                            cmp to        z      p  -log2(p)
    param  covariate
    alpha_ Intercept        0.0000  21.6553 <5e-05  343.0413
           group[T.Medium]  0.0000  -5.1948 <5e-05   22.2179
           group[T.Poor]    0.0000 -10.8964 <5e-05   89.4304
    beta_  Intercept        0.0000  11.6411 <5e-05  101.6313
    ---
    Concordance = 0.6782
    AIC = 1606.1052
    log-likelihood ratio test = 129.6506 on 2 df
    -log2(p) of ll-ratio test = 93.5231
lifelines LogNormalAFTFitter bc ~ group:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.492, -0.573], ends: [[-5.759, -4.666], [-2.802, -2.205], [-0.769, -0.378], [0.402, 0.744]]}
  - {at: {group: Poor}, curve: [-0.475, 0.725], ends: [[-2.396, -1.905], [-0.618, -0.336], [0.602, 0.852], [1.365, 1.626]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -790.77
             time fit was run = 2027-01-04 11:46:45 UTC

    ---
                            coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept        2.16      8.63      0.10            1.96            2.35                7.13               10.44
           group[T.Medium] -0.64      0.53      0.12           -0.87           -0.41                0.42                0.66
           group[T.Poor]   -1.28      0.28      0.12           -1.51           -1.06                0.22                0.35
    sigma_ Intercept       -0.03      0.97      0.04           -0.11            0.06                0.89                1.06

                            cmp to      z      p  -log2(p)
    param  covariate
    mu_    Intercept          0.00  22.16 <0.005    359.02
           group[T.Medium]    0.00  -5.48 <0.005     24.47
           group[T.Poor]      0.00 -11.07 <0.005     92.18
    sigma_ Intercept          0.00  -0.58   0.56      0.83
    ---
    Concordance = 0.68
    AIC = 1589.53
    log-likelihood ratio test = 128.10 on 2 df
    -log2(p) of ll-ratio test = 92.41
lifelines LogNormalAFTFitter bc ~ group, 4 decimals:
  inputs: {t: {range: [0, 7.285]}, group: {categories: [Good, Medium, Poor]}}
  events: 299
  band:
  - {at: {group: Good}, curve: [-2.492, -0.573], ends: [[-5.759, -4.666], [-2.802, -2.205], [-0.769, -0.378], [0.402, 0.744]]}
  - {at: {group: Poor}, curve: [-0.475, 0.725], ends: [[-2.396, -1.905], [-0.618, -0.336], [0.602, 0.852], [1.365, 1.626]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 686 total observations, 387 right-censored observations>
                 duration col = 'recyrs'
                    event col = 'censrec'
       number of observations = 686
    number of events observed = 299
               log-likelihood = -790.7651
             time fit was run = 2027-01-04 11:46:45 UTC

    ---
                              coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    Intercept        2.1555    8.6320    0.0973          1.9648          2.3461              7.1337             10.4450
           group[T.Medium] -0.6386    0.5280    0.1166         -0.8670         -0.4101              0.4202              0.6636
           group[T.Poor]   -1.2829    0.2772    0.1159         -1.5100         -1.0557              0.2209              0.3479
    sigma_ Intercept       -0.0256    0.9748    0.0442         -0.1122          0.0611              0.8938              1.0630

                            cmp to        z      p  -log2(p)
    param  covariate
    mu_    Intercept        0.0000  22.1599 <5e-05  359.0246
           group[T.Medium]  0.0000  -5.4782 <5e-05   24.4721
           group[T.Poor]    0.0000 -11.0685 <5e-05   92.1791
    sigma_ Intercept        0.0000  -0.5778 0.5634    0.8278
    ---
    Concordance = 0.6782
    AIC = 1589.5301
    log-likelihood ratio test = 128.1013 on 2 df
    -log2(p) of ll-ratio test = 92.4055
lifelines WeibullAFTFitter rossi ~ fin + age:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, curve: [-2.428, -0.766], ends: [[-4.48, -3.469], [-2.763, -2.124], [-0.984, -0.536], [0.45, 1.11]]}
  - {at: {fin: 0, age: 35}, curve: [-3.497, -1.835], ends: [[-5.708, -4.382], [-4.043, -2.988], [-2.301, -1.35], [-0.81, 0.244]]}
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
  - {at: {fin: 0, age: 20}, curve: [-2.428, -0.766], ends: [[-4.48, -3.469], [-2.763, -2.124], [-0.984, -0.536], [0.45, 1.11]]}
  - {at: {fin: 0, age: 35}, curve: [-3.497, -1.835], ends: [[-5.708, -4.382], [-4.043, -2.988], [-2.301, -1.35], [-0.81, 0.244]]}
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
lifelines LogLogisticAFTFitter rossi ~ fin + age:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, curve: [-2.406, -0.798], ends: [[-4.564, -3.514], [-2.753, -2.094], [-1.012, -0.58], [0.112, 0.526]]}
  - {at: {fin: 0, age: 35}, curve: [-3.497, -1.773], ends: [[-5.858, -4.458], [-4.07, -2.964], [-2.246, -1.305], [-0.811, 0.008]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -688.33
             time fit was run = 2027-01-04 11:46:47 UTC

    ---
                      coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ age        0.05      1.05      0.02            0.02            0.08                1.02                1.08
           fin        0.26      1.30      0.15           -0.03            0.55                0.97                1.74
           Intercept  3.33     27.86      0.36            2.62            4.04               13.68               56.76
    beta_  Intercept  0.40      1.49      0.09            0.23            0.57                1.26                1.77

                      cmp to    z      p  -log2(p)
    param  covariate
    alpha_ age          0.00 3.21 <0.005      9.57
           fin          0.00 1.78   0.08      3.73
           Intercept    0.00 9.16 <0.005     64.12
    beta_  Intercept    0.00 4.58 <0.005     17.69
    ---
    Concordance = 0.61
    AIC = 1384.67
    log-likelihood ratio test = 16.68 on 2 df
    -log2(p) of ll-ratio test = 12.03
lifelines LogLogisticAFTFitter rossi ~ fin + age, 4 decimals:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, curve: [-2.406, -0.798], ends: [[-4.564, -3.514], [-2.753, -2.094], [-1.012, -0.58], [0.112, 0.526]]}
  - {at: {fin: 0, age: 35}, curve: [-3.497, -1.773], ends: [[-5.858, -4.458], [-4.07, -2.964], [-2.246, -1.305], [-0.811, 0.008]]}
  printout: |
    <lifelines.LogLogisticAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -688.3346
             time fit was run = 2027-01-04 11:46:47 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    alpha_ age       0.0501    1.0514    0.0156          0.0195          0.0807              1.0197              1.0841
           fin       0.2635    1.3014    0.1483         -0.0272          0.5541              0.9732              1.7404
           Intercept 3.3272   27.8601    0.3631          2.6156          4.0388             13.6752             56.7587
    beta_  Intercept 0.3996    1.4912    0.0873          0.2284          0.5708              1.2566              1.7696

                      cmp to      z      p  -log2(p)
    param  covariate
    alpha_ age        0.0000 3.2118 0.0013    9.5664
           fin        0.0000 1.7768 0.0756    3.7255
           Intercept  0.0000 9.1639 <5e-05   64.1157
    beta_  Intercept  0.0000 4.5758 <5e-05   17.6852
    ---
    Concordance = 0.6085
    AIC = 1384.6691
    log-likelihood ratio test = 16.6798 on 2 df
    -log2(p) of ll-ratio test = 12.0320
lifelines LogNormalAFTFitter rossi ~ fin + age:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, curve: [-2.269, -0.858], ends: [[-4.679, -3.491], [-2.61, -1.965], [-1.068, -0.646], [-0.118, 0.297]]}
  - {at: {fin: 0, age: 35}, curve: [-3.253, -1.562], ends: [[-6.318, -4.51], [-3.877, -2.699], [-1.98, -1.161], [-0.779, -0.098]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -691.50
             time fit was run = 2027-01-04 11:46:48 UTC

    ---
                      coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    age        0.04      1.04      0.02            0.01            0.07                1.01                1.08
           fin        0.33      1.40      0.17            0.00            0.66                1.00                1.94
           Intercept  3.62     37.26      0.38            2.88            4.36               17.73               78.27
    sigma_ Intercept  0.30      1.35      0.08            0.15            0.45                1.16                1.57

                      cmp to    z      p  -log2(p)
    param  covariate
    mu_    age          0.00 2.78   0.01      7.51
           fin          0.00 1.98   0.05      4.37
           Intercept    0.00 9.55 <0.005     69.42
    sigma_ Intercept    0.00 3.87 <0.005     13.18
    ---
    Concordance = 0.60
    AIC = 1391.01
    log-likelihood ratio test = 12.81 on 2 df
    -log2(p) of ll-ratio test = 9.24
lifelines LogNormalAFTFitter rossi ~ fin + age, 4 decimals:
  inputs: {t: {range: [0, 52.0]}, fin: {levels: [0, 1]}, age: {mean: '24.6', sd: '6.1'}}
  events: 114
  band:
  - {at: {fin: 0, age: 20}, curve: [-2.269, -0.858], ends: [[-4.679, -3.491], [-2.61, -1.965], [-1.068, -0.646], [-0.118, 0.297]]}
  - {at: {fin: 0, age: 35}, curve: [-3.253, -1.562], ends: [[-6.318, -4.51], [-3.877, -2.699], [-1.98, -1.161], [-0.779, -0.098]]}
  printout: |
    <lifelines.LogNormalAFTFitter: fitted with 432 total observations, 318 right-censored observations>
                 duration col = 'week'
                    event col = 'arrest'
       number of observations = 432
    number of events observed = 114
               log-likelihood = -691.5034
             time fit was run = 2027-01-04 11:46:48 UTC

    ---
                       coef exp(coef)  se(coef)  coef lower 95%  coef upper 95% exp(coef) lower 95% exp(coef) upper 95%
    param  covariate
    mu_    age       0.0434    1.0444    0.0156          0.0128          0.0741              1.0129              1.0769
           fin       0.3337    1.3961    0.1689          0.0026          0.6648              1.0026              1.9441
           Intercept 3.6178   37.2557    0.3787          2.8755          4.3601             17.7343             78.2657
    sigma_ Intercept 0.2976    1.3466    0.0768          0.1470          0.4482              1.1583              1.5654

                      cmp to      z      p  -log2(p)
    param  covariate
    mu_    age        0.0000 2.7771 0.0055    7.5104
           fin        0.0000 1.9755 0.0482    4.3746
           Intercept  0.0000 9.5524 <5e-05   69.4185
    sigma_ Intercept  0.0000 3.8724 0.0001   13.1795
    ---
    Concordance = 0.6033
    AIC = 1391.0069
    log-likelihood ratio test = 12.8140 on 2 df
    -log2(p) of ll-ratio test = 9.2433
