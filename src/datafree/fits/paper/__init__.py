"""A curve's fit by the DFI paper's own algorithm, `method: paper`."""
