"""Measures of a face, and what they do to a decision."""
