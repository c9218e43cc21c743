"""From counts of errors to rates, intervals and differences."""
