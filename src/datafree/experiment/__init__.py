"""What is known of one lost experiment: a class for each kind of noise, input and summary."""
