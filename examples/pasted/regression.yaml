# Low birth weight in 189 births (Hosmer and Lemeshow, 1989; `birthwt` in R's MASS package), as a
# paper would print the fit. The study holds the table itself, and is the page's worked example.
regression:
  text: |
    Risk factors for low birth weight
    Variable             | n  | Crude OR (95% CI)      | Adjusted OR (95% CI)
    Age (years)          |    | 0.950 (0.893-1.011)    | 0.978 (0.914-1.045)
    Mother's weight (lb) |    | 0.9860 (0.9742-0.9980) | 0.9876 (0.9753-1.0000)
    Race                 |    |                        |
      White              | 96 | 1 (ref)                | 1 (ref)
      Black              | 26 | 2.33 (0.94-5.77)       | 3.43 (1.24-9.44)
      Other              | 67 | 1.89 (0.96-3.74)       | 2.57 (1.14-5.81)
    Smoker               | 74 | 2.02 (1.08-3.78)       | 2.87 (1.36-6.04)
  corrections:
    3/2: {mean: 23.2, sd: 5.30}
    4/2: {median: 121, quartiles: 110 to 140}
fit: {events: 59}
