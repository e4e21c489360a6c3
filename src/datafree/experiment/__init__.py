"""The parts of any experiment's description: its inputs, noise, family and summaries."""
