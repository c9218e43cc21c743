"""Streaming ROCs for many systems and slices: a histogram in one pass, exact points on a replay."""

from facecov.evaluation.roc.accumulator import RocAccumulator
from facecov.evaluation.roc.blocks import Block, Layout
from facecov.evaluation.roc.exact import exact_roc
from facecov.evaluation.roc.summary import ExactRoc, Point, Roc

__all__ = ["Block", "ExactRoc", "Layout", "Point", "Roc", "RocAccumulator", "exact_roc"]
