"""Figures and reports. They read results and compute nothing."""
