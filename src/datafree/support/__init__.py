"""What every other package may use: errors, files, processes and random streams."""
