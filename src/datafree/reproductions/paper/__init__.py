"""The paper on methane ignition: its data, its reference posterior and its results."""
