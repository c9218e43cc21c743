from collections.abc import Sequence

from numpy.typing import ArrayLike

from facecov._util.arrays import Doubles, Pixels

def fit_similarity(points: ArrayLike, target: ArrayLike) -> Doubles:
    """(n, 2, 3) maps that take each of the (n, k, 2) `points` nearest to the (k, 2) `target`."""

def warp(
    images: Sequence[Pixels], transforms: ArrayLike, out: Pixels, *, mirror: bool = False, threads: int = 1
) -> None:
    """Draw each image, moved by its (2, 3) map, into `out`; with `mirror`, each is followed by its flip."""
