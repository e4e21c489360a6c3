"""The names of the files that `datafree meta` writes."""

META, COVARIANCES, REPORT = "meta.json", "covariances.csv", "report.html"
