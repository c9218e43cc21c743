"""The kernels of facecov.evaluation.roc. The headers in cpp/roc describe their tables."""

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Doubles, Flags, Floats

_Rows = NDArray[np.int32]
_Labels = NDArray[np.uint16] | None
_Places = NDArray[np.uint32]
_Counts = NDArray[np.int64]
_Subjects = tuple[_Rows, _Rows, NDArray[np.uint32], int, int]

def place_cosines(scores: Floats | Doubles, genuine: Flags, bins: int) -> _Places: ...
def place_scores(scores: Floats | Doubles, genuine: Flags, edges: Doubles) -> _Places: ...
def count_places(
    places: _Places, labels: _Labels, shift: int, counts: NDArray[np.uint16], carries: NDArray[np.uint32]
) -> None: ...
def count_subjects(
    genuine: Flags, labels: _Labels, subjects: _Subjects, seen: Flags, sketches: _Counts | None
) -> None: ...

class CandidateErrors:
    def __init__(
        self,
        scores: Floats | Doubles,
        genuine: Flags,
        floor: float,
        ceiling: float,
        subjects: _Subjects | None,
    ) -> None: ...
    def count_errors(
        self,
        labels: _Labels,
        starts: _Counts,
        tops: Doubles,
        bottoms: Doubles,
        errors: _Counts,
        sketches: _Counts | NDArray[np.int32] | None,
    ) -> _Rows: ...
