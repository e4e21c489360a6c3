# Low birth weight in 189 births, `birthwt` of R's MASS (Hosmer and Lemeshow, 1989), as a paper would print it.
title: The risk of a low birth weight
family: logistic
coverage: 95%
regression:
  - {term: intercept, estimate: 0.33}
  - {term: age, estimate: -0.022, p_value: 0.51, crude: {estimate: -0.051}}
  - {term: lwt, estimate: -0.0125, z: -1.96, crude: {estimate: -0.0141}, median: 121, quartiles: [110, 140]}
  - {term: race, level: white, n: 96, ratio: ref}
  - {term: race, level: black, n: 26, ratio: 3.43, low: 1.24, high: 9.44, crude: {ratio: 2.33 (0.94-5.77)}}
  - {term: race, level: other, n: 67, ratio: 2.57 (1.14-5.81), crude: {ratio: 1.89 (0.96-3.74)}}
  - {term: smoke, n: 74, events: 30, estimate: 1.05, standard_error: 0.38}
inputs:
  age: {mean: 23.2, sd: 5.30, among_events: {mean: 22.3}}
fit: {events: 59, c_statistic: 0.68}
