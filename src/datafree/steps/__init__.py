"""One module a rule, each with `run(settings, ...)`, which takes the rule's files by name."""
