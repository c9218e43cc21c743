"""The comparisons of benchmarks/run.py."""
