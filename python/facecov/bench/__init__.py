"""Timing a pack on this device. `run.benchmark` is the way in."""

DEFAULT_SECONDS = 25.0
