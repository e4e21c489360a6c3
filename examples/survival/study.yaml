# A Weibull fit to the NCCTG lung cancer trial (Loprinzi et al. 1994; `cancer` in R's survival
# package), as `survreg(Surv(time, status) ~ sex)` prints it with men as the reference.
title: Survival with advanced lung cancer
family: survival
model: exp(-(t / exp(intercept + b_women * sex_women))^(1 / exp(log_scale)))
inputs:
  t: {range: [0, 1022], label: days from entry}
  sex: {categories: {men: 138, women: 90}}
fit: {events: 165}
horizon: 730
parameters:
  intercept: {value: 5.884, standard_error: 0.072}
  b_women: {value: 0.396, standard_error: 0.128}
  log_scale: {value: -0.281, standard_error: 0.062}
