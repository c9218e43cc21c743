"""Dividing pairs into slices by their covariates."""
