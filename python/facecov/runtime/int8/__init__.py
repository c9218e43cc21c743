"""Turning a convolutional embedder into an int8 graph for the CPU, calibrated on face crops."""
