"""Keeping a stored face table current."""
