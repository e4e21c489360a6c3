"""The consensus of the data sets' posteriors."""
