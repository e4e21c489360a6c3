"""What a user gets of a study: the `Result`, its files, predictions and the report."""
