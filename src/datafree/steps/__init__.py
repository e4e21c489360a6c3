"""One module a rule, each with `run(settings, inputs, outputs)`."""
