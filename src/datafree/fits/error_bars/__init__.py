"""Data that partly survive: as means with error bars, or as some of the points."""
