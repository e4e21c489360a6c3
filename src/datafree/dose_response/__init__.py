"""A dose-response meta-analysis, from the long table that has a row for each study's categories.

docs/method/dose-response.md has the method. In order:

1. `table` reads the rows into a `DoseStudy` for each study, and names what it cannot use.
2. `effective_counts` recovers the covariance of each study's log ratios.
3. `pooling` pools a straight line and a spline, by `combine.random_effects`.
4. `results` holds and writes the result, and `report` draws it.
"""
