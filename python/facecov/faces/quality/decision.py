"""From scores to decisions: the one rule behind `Verifier.verify` and an audit's rates of decisions."""

from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Codes, Doubles, Floats, Indices
from facecov.faces.quality.guard import PairGuard
from facecov.faces.quality.problems import flawed_quality, lowest_genuine_score
from facecov.faces.table import FaceTable
from facecov.models.pack import Pack

Refusal = Literal["low-quality", "indistinct"]


class Outcome(IntEnum):
    """All but the first two are "cannot-compare"."""

    NO_MATCH = 0
    MATCH = 1
    NOT_ACQUIRED = 2  # a face is missing, or the score is not finite
    SHARED_FLAW = 3  # over the threshold, but a flaw of both photos could explain that
    CHILDREN = 4  # over the threshold, but not by what two children need
    RETAKE = 5  # under the threshold, but the right person could score so low in photos like these


# The reason and the message of each outcome that the rule itself refuses.
REFUSALS: dict[Outcome, tuple[Refusal, str]] = {
    Outcome.SHARED_FLAW: (
        "low-quality",
        "both faces are blurred, covered or otherwise degraded, which makes strangers look alike; "
        "replace one of the photos",
    ),
    Outcome.RETAKE: ("low-quality", "a photo is too poor to tell; take it again"),
    Outcome.CHILDREN: (
        "indistinct",
        "both faces look like children's, and different children can be this alike; check another way",
    ),
}


class DecisionRule:
    """Decides pairs of rows of one face table. Threads may share it."""

    def __init__(self, pack: Pack, faces: FaceTable, threshold: float) -> None:
        self._threshold = threshold
        self._acquired = faces.acquired
        self._quality = flawed_quality(faces)
        self._guard = PairGuard(pack, faces)

    def decide(self, a: Codes | Indices, b: Codes | Indices, scores: Floats | Doubles) -> NDArray[np.uint8]:
        """The `Outcome` of each pair of rows `a[i]` and `b[i]`, whose score is `scores[i]`."""
        outcomes = (scores >= np.float64(self._threshold)).astype(np.uint8)
        outcomes[~(np.isfinite(scores) & self._acquired[a] & self._acquired[b])] = Outcome.NOT_ACQUIRED
        if (flawed := self._quality < 1).any():
            low = np.flatnonzero((outcomes == Outcome.NO_MATCH) & (flawed[a] | flawed[b]))
            lowest = lowest_genuine_score(self._threshold, self._quality[a[low]] * self._quality[b[low]])
            outcomes[low[scores[low] >= lowest]] = Outcome.RETAKE
        high = np.flatnonzero(outcomes == Outcome.MATCH)
        if not len(high):
            return outcomes
        for_flaws, for_youth = self._guard.margins(a[high], b[high])
        short = scores[high] < np.float64(self._threshold) + for_flaws + for_youth
        outcomes[high[short]] = np.where(for_youth > for_flaws, Outcome.CHILDREN, Outcome.SHARED_FLAW)[short]
        return outcomes
