"""Fitted curves, and error bars."""
