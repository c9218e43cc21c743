import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Doubles, Floats

_Rows = NDArray[np.int32]

def norms(vectors: Floats, threads: int = 1) -> Doubles: ...
def project(vectors: Floats, projection: Floats, threads: int = 1) -> Floats:
    """vectors @ projection.T"""

def cosines(vectors: Floats, scales: Floats, a: _Rows, b: _Rows, out: Floats, threads: int = 1) -> None:
    """The cosine of each pair of rows. `scales` holds the rows' inverse lengths."""

def cosine_tile(
    vectors: Floats, scales: Floats, rows: tuple[int, int], columns: tuple[int, int], out: Floats
) -> None:
    """The cosines of one range of rows against another, flattened; bit for bit those of `cosines`."""

def fuse(
    scores: Floats,
    weights: Floats,
    detection_scores: Floats,
    a: _Rows,
    b: _Rows,
    thr: float,
    alpha: float,
    out: Floats,
    threads: int = 1,
) -> None:
    """weights @ scores, times `alpha` where a face's detection score is at most `thr`."""
