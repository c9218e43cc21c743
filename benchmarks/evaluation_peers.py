"""How others compute the same ROCs. Each returns seconds for all pairs, scaled up from a share of them."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pyarrow import csv

from facecov._util.arrays import Flags, Floats, Indices
from facecov.evaluation.results import FARS

INSIGHTFACE_BLOCK, NUMPY_BLOCK, BLAS_TILE = 100_000, 256, 4096


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def roc_curve(genuine: Flags, scores: Floats) -> object:
    from sklearn import metrics  # here, so that it does not count in the memory of facecov's runs

    return metrics.roc_curve(genuine, scores)


def read_matches(path: Path) -> tuple[Indices, Indices]:
    """With pyarrow, which is faster than the pandas call in InsightFace's script."""
    table = csv.read_csv(path, csv.ReadOptions(column_names=["a", "b"]))
    return table["a"].to_numpy() - 1, table["b"].to_numpy() - 1


def insightface(vectors: Floats, a: Indices, b: Indices, genuine: Flags) -> Callable[[], object]:
    """Gathers float64 rows in large blocks, then calls scikit-learn."""
    wide = vectors.astype(np.float64)

    def work() -> object:
        blocks = (slice(start, start + INSIGHTFACE_BLOCK) for start in range(0, len(a), INSIGHTFACE_BLOCK))
        return roc_curve(
            genuine, np.concatenate([(wide[a[rows]] * wide[b[rows]]).sum(-1) for rows in blocks])
        )

    return work


def gather(vectors: Floats, a: Indices, b: Indices) -> Floats:
    """Blocks small enough to stay in the cache: the fastest NumPy form that we found."""
    scores = np.empty(len(a), np.float32)
    for start in range(0, len(a), NUMPY_BLOCK):
        rows = slice(start, start + NUMPY_BLOCK)
        np.einsum("ij,ij->i", vectors[a[rows]], vectors[b[rows]], out=scores[rows])
    return scores


def best_numpy(vectors: Floats, a: Indices, b: Indices, genuine: Flags) -> object:
    scores = gather(vectors, a, b)
    impostor, same = np.sort(scores[~genuine]), np.sort(scores[genuine])
    return np.searchsorted(same, impostor[[-1 - int(far * len(impostor)) for far in FARS]], side="right")


def numpy_and_sklearn(
    networks: Sequence[Floats], a: Indices, b: Indices, genuine: Flags, slices: Sequence[Flags]
) -> None:
    """Each network and their mean, on each slice. Projecting and labelling are left out of its time."""
    scores = [gather(vectors, a, b) for vectors in networks]
    for system in [*scores, np.mean(scores, axis=0)]:
        for rows in slices:
            roc_curve(genuine[rows], system[rows])


def blas_rate(vectors: Floats) -> float:
    """Products a second, into a buffer that is reused and never read; the best of a few."""
    left, right = vectors[:BLAS_TILE], vectors[-BLAS_TILE:].copy()
    out = np.empty((len(left), len(right)), np.float32)
    return out.size / min(seconds(lambda: np.matmul(left, right.T, out=out)) for _ in range(8))
