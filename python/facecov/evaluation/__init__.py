"""Error rates, with intervals, for each system and each slice of a protocol."""
