"""Decoding photos, and drawing views of them."""
