# Fits to the deaths in Moertel et al.'s (1990) colon cancer trial (`colon` in R's survival package):
# observation (arm 0) against levamisole with fluorouracil (arm 1), in years. They are by survival,
# flexsurv and lifelines; those named streg are R's, rewritten in Stata's parameters.
# `logs` were fitted in their logarithms, which their errors are of. `correlations` is the upper
# triangle, and `survival` is the package's own for arm 1 at 1, 5 and 20 years.
survreg exponential:
  values: {intercept: 2.105774, b: 0.393388}
  errors: [0.07715, 0.1187]
  correlations: [-0.6501]
  survival: [0.92113, 0.66314, 0.193384]
survreg weibull:
  values: {intercept: 2.099966, b: 0.3896447, log_scale: -0.01261864}
  errors: [0.07996, 0.1182, 0.05327]
  correlations: [-0.5736, 0.3037, 0.133]
  survival: [0.922783, 0.663583, 0.188334]
survreg loglogistic:
  values: {intercept: 1.718196, b: 0.3915694, log_scale: -0.1894738}
  errors: [0.08742, 0.127, 0.05111]
  correlations: [-0.6329, 0.2349, 0.0748]
  survival: [0.927566, 0.646731, 0.255253]
survreg lognormal:
  values: {intercept: 1.781946, b: 0.3281595, log_scale: 0.3652617}
  errors: [0.09378, 0.1305, 0.04663]
  correlations: [-0.6168, 0.3188, 0.0906]
  survival: [0.928464, 0.635881, 0.269397]
flexsurv exp:
  values: {rate: 0.1217514, b: -0.393388}
  errors: [0.07715, 0.1187]
  logs: [rate]
  correlations: [-0.6501]
  survival: [0.92113, 0.66314, 0.193384]
flexsurv weibull:
  values: {shape: 1.012699, scale: 8.165896, b: 0.3896447}
  errors: [0.05327, 0.07996, 0.1182]
  logs: [shape, scale]
  correlations: [-0.3037, -0.133, -0.5736]
  survival: [0.922783, 0.663583, 0.188334]
flexsurv weibullPH:
  values: {shape: 1.012699, scale: 0.1192381, b: -0.3945927}
  errors: [0.05327, 0.1176, 0.1188]
  logs: [shape, scale]
  correlations: [-0.7545, -0.0429, -0.3939]
  survival: [0.922783, 0.663583, 0.188334]
flexsurv gompertz:
  values: {shape: -0.08463708, rate: 0.1524707, b: -0.3762093}
  errors: [0.03109, 0.1097, 0.1188]
  logs: [rate]
  correlations: [-0.7108, -0.0502, -0.421]
  survival: [0.904514, 0.652665, 0.364557]
flexsurv llogis:
  values: {shape: 1.208613, scale: 5.574463, b: 0.3915694}
  errors: [0.05111, 0.08742, 0.127]
  logs: [shape, scale]
  correlations: [-0.2349, -0.0748, -0.6329]
  survival: [0.927566, 0.646731, 0.255253]
flexsurv lnorm:
  values: {meanlog: 1.781946, sdlog: 1.440891, b: 0.3281595}
  errors: [0.09378, 0.04663, 0.1305]
  logs: [sdlog]
  correlations: [0.3188, -0.6168, 0.0906]
  survival: [0.928464, 0.635881, 0.269397]
flexsurv gamma:
  values: {shape: 1.061773, rate: 0.1329319, b: -0.3806143}
  errors: [0.07027, 0.1263, 0.1149]
  logs: [shape, rate]
  correlations: [0.8093, 0.1268, -0.2769]
  survival: [0.927232, 0.664013, 0.178469]
flexsurv gengamma:
  values: {mu: 1.686142, sigma: 1.53201, Q: -0.2538459, b: 0.2893988}
  errors: [0.1366, 0.07033, 0.2482, 0.14]
  logs: [sigma]
  correlations: [-0.3942, 0.707, -0.2024, -0.764, -0.1772, 0.3057]
  survival: [0.925937, 0.627683, 0.287131]
lifelines ExponentialFitter:
  values: {lambda_: 9.886774}
  errors: [0.5796]
  correlations: []
  survival: [0.903802, 0.603068, 0.132271]
lifelines WeibullFitter:
  values: {lambda_: 9.857958, rho_: 1.004884}
  errors: [0.6551, 0.05363]
  correlations: [-0.4791]
  survival: [0.904554, 0.603189, 0.130571]
lifelines LogLogisticFitter:
  values: {alpha_: 6.722894, beta_: 1.195784}
  errors: [0.4591, 0.06109]
  correlations: [-0.3666]
  survival: [0.907088, 0.587599, 0.21355]
lifelines LogNormalFitter:
  values: {mu_: 1.939682, sigma_: 1.446134}
  errors: [0.07407, 0.06747]
  correlations: [0.48]
  survival: [0.910086, 0.590318, 0.232616]
lifelines GeneralizedGammaFitter:
  values: {mu_: 1.727095, ln_sigma_: 0.4645014, lambda_: -0.4498321}
  errors: [0.1468, 0.06112, 0.2453]
  correlations: [-0.3956, 0.8514, -0.684]
  survival: [0.907492, 0.588834, 0.275028]
lifelines WeibullAFTFitter:
  values: {b: 0.3896443, lambda_: 2.099966, rho_: 0.01261916}
  errors: [0.1182, 0.07996, 0.05327]
  correlations: [-0.5736, -0.133, -0.3037]
  survival: [0.922783, 0.663583, 0.188333]
lifelines LogLogisticAFTFitter:
  values: {b: 0.3912935, alpha_: 1.717957, beta_: 0.1894215}
  errors: [0.127, 0.08741, 0.05111]
  correlations: [-0.6331, -0.0746, -0.2346]
  survival: [0.927515, 0.646582, 0.255145]
lifelines LogNormalAFTFitter:
  values: {b: 0.3281596, mu_: 1.78195, sigma_: 0.3652629}
  errors: [0.1305, 0.09378, 0.04663]
  correlations: [-0.6168, 0.0906, 0.3188]
  survival: [0.928464, 0.635882, 0.269398]
streg exponential:
  values: {cons: -2.105774, b: -0.393388}
  errors: [0.07715, 0.1187]
  correlations: [-0.6501]
  survival: [0.92113, 0.66314, 0.193384]
streg exponential, time:
  values: {cons: 2.105774, b: 0.393388}
  errors: [0.07715, 0.1187]
  correlations: [-0.6501]
  survival: [0.92113, 0.66314, 0.193384]
streg weibull:
  values: {ln_p: 0.01261864, cons: -2.126633, b: -0.3945927}
  errors: [0.05327, 0.1176, 0.1188]
  correlations: [-0.7545, -0.0429, -0.3939]
  survival: [0.922783, 0.663583, 0.188334]
streg weibull, time:
  values: {cons: 2.099966, b: 0.3896447, ln_p: 0.01261864}
  errors: [0.07996, 0.1182, 0.05327]
  correlations: [-0.5736, -0.3037, -0.133]
  survival: [0.922783, 0.663583, 0.188334]
streg gompertz:
  values: {g: -0.08463708, cons: -1.880783, b: -0.3762093}
  errors: [0.03109, 0.1097, 0.1188]
  correlations: [-0.7108, -0.0502, -0.421]
  survival: [0.904514, 0.652665, 0.364557]
streg loglogistic:
  values: {cons: 1.718196, b: 0.3915694, lngamma: -0.1894738}
  errors: [0.08742, 0.127, 0.05111]
  correlations: [-0.6329, 0.2349, 0.0748]
  survival: [0.927566, 0.646731, 0.255253]
streg lognormal:
  values: {cons: 1.781946, b: 0.3281595, lnsigma: 0.3652617}
  errors: [0.09378, 0.1305, 0.04663]
  correlations: [-0.6168, 0.3188, 0.0906]
  survival: [0.928464, 0.635881, 0.269397]
streg ggamma:
  values: {cons: 1.686142, lnsigma: 0.4265806, kappa: -0.2538459, b: 0.2893988}
  errors: [0.1366, 0.07033, 0.2482, 0.14]
  correlations: [-0.3942, 0.707, -0.2024, -0.764, -0.1772, 0.3057]
  survival: [0.925937, 0.627683, 0.287131]
