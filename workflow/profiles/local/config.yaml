# Run as jobs on this machine. After an interruption, the same command keeps the finished ones.

executor: local
cores: all
