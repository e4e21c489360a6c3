"""One module a subcommand, each with `add_arguments(parser)` and `execute(options)`.

Heavy imports wait inside `execute`, so that `--help` is quick.
"""
