"""The report on one study."""
