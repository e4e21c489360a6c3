"""One data set's fit, its quadrature and its draws."""
