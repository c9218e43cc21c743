"""Error rates, with intervals, for each system and each slice of a protocol."""

from facecov.evaluation.evaluate import evaluate
from facecov.evaluation.results import Results
from facecov.evaluation.roc import Block, Layout, RocAccumulator, exact_roc

__all__ = ["Block", "Layout", "Results", "RocAccumulator", "evaluate", "exact_roc"]
