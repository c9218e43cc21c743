"""Turning embeddings into scores: pooling, TPE, cosine and fusion."""

from facecov.scoring.scorer import FUSION, Scorer

__all__ = ["FUSION", "Scorer"]
