"""The registry of covariates: how each is read, sliced and described.

To add one that is measured from the photo, give it an entry with `origin="photo"`, and return its values
under the same name from `faces/quality/measures.py`. A user's column needs no entry.
"""

import math
from dataclasses import dataclass
from typing import Literal

ABSOLUTE_YAW = "absolute_yaw"
DETECTION_SCORE = "detection_score"
DIFFERENCE = "_difference"  # after a number's name: the absolute difference between the two faces
# How a score file names a column of each of a pair's faces: our way, and bob.bio's.
SIDES = (("{}_a", "{}_b"), ("bio_ref_{}", "probe_{}"))


@dataclass(frozen=True)
class Covariate:
    """A label of the same name takes the place of an estimate, so the two are described apart."""

    name: str
    # "photo" ones are stored in a face table's `measured`. "pair" ones derive from the two faces' values.
    origin: Literal["label", "photo", "detector", "pair"] = "label"
    kind: Literal["number", "category"] | None = None  # of a label; None leaves it to the column's cells
    absolute: bool = False  # whether the sign is dropped before slicing
    bins: tuple[float, ...] | None = None  # their edges; None means quartiles
    estimate_bins: tuple[float, ...] | None = None  # where an estimate needs other edges than a label
    estimate_limit: float = math.inf  # a larger estimate counts as this
    sliced: bool = False  # by default
    fmr_matrix: bool = False  # whether the default slices include the FMR between each two categories
    unit: str = ""  # follows a bin in the report
    meaning: str = ""  # a sentence for the report

    def edges(self, estimated: bool) -> tuple[float, ...] | None:
        return self.estimate_bins if estimated and self.estimate_bins else self.bins

    def explanation(self, estimated: bool) -> str:
        """Empty for a user's own label, which may mean something else than our measure of that name."""
        return self.meaning if estimated or self.origin == "pair" else ""


_ROLL_BINS = (0, 15, 30, 45, 180)
_YAW_BINS = (0, 15, 30, 45, 90)
_ESTIMATED_YAW_BINS = (0, 30, 60, 90)  # five landmarks give yaw to about 8 degrees

# Stored columns and default slices keep this order.
_ENTRIES = (
    # Angles are degrees: roll is clockwise, and yaw is towards the picture's left.
    Covariate("roll", "photo", kind="number", absolute=True, bins=_ROLL_BINS, unit="°"),
    Covariate(
        "yaw",
        "photo",
        kind="number",
        absolute=True,
        bins=_YAW_BINS,
        estimate_bins=_ESTIMATED_YAW_BINS,
        estimate_limit=90,
        unit="°",
    ),
    Covariate("pitch", absolute=True, unit="°"),  # no kind, since some data sets say "up" and "down"
    Covariate(
        "yaw_difference", "pair", bins=_YAW_BINS, estimate_bins=_ESTIMATED_YAW_BINS, sliced=True, unit="°"
    ),
    Covariate(
        ABSOLUTE_YAW,
        "pair",
        sliced=True,
        unit="°",
        meaning="The mean yaw of the pairs in the first bin of yaw difference.",
    ),
    Covariate("roll_difference", "pair", bins=_ROLL_BINS, sliced=True, unit="°"),
    Covariate("gender", kind="category", sliced=True, fmr_matrix=True),
    Covariate("age", bins=(0, 20, 35, 50, 65, 120), sliced=True, fmr_matrix=True),
    Covariate("age_difference", "pair"),  # quartiles, since the bins of age do not suit it
    Covariate("skin_tone", kind="category", sliced=True, fmr_matrix=True),
    Covariate("eyes_visible", kind="category", sliced=True),
    Covariate("nose_mouth_visible", kind="category", sliced=True),
    Covariate("forehead_visible", kind="category", sliced=True),
    Covariate("indoor", kind="category", sliced=True),
    Covariate("facial_hair", kind="category", sliced=True),
    Covariate("face_size", "photo", sliced=True, meaning="The longer side of the face's box, in pixels."),
    Covariate(
        "sharpness",
        "photo",
        sliced=True,
        meaning="Fine detail over contrast, in the middle of the face. Higher is sharper.",
    ),
    Covariate(
        "brightness",
        "photo",
        sliced=True,
        meaning="Of the middle of the face, from 0 to 1. It reflects light and skin alike.",
    ),
    Covariate(
        "quality",
        "photo",
        estimate_bins=(0, 0.5, 0.7, 0.85, 1),
        meaning="The share of a sound photo's score that this one is expected to keep.",
    ),
    *(
        Covariate(name, "photo", estimate_bins=(0, 0.5, 1), meaning=f"How likely it is that {words}.")
        for name, words in (
            ("blur", "the face is blurred"),
            ("eyes_covered", "the eyes are covered"),
            ("mouth_covered", "the mouth is covered"),
            ("distortion", "a filter, a lens, noise or compression distorts the face"),
        )
    ),
    Covariate("highlights", "photo", meaning="The level that 1% of the face exceeds, from 0 to 1."),
    Covariate(
        "washed_out", "photo", estimate_bins=(0, 0.2, 1), meaning="The nearly white share of the face."
    ),
    Covariate("cut_off", "photo", estimate_bins=(0, 0.1, 1), meaning="The face's share outside the photo."),
    Covariate("nose_height", "photo", meaning="From the mouth (0) to the eyes (1). It rises with the chin."),
    Covariate("degradation", "photo", estimate_bins=(0, 0.1, 0.3, 1)),  # mostly 0, so it has no quartiles
    Covariate("other_faces", "photo", estimate_bins=(0, 1, 2, 1000), meaning="Seen beside the one taken."),
    Covariate(DETECTION_SCORE, "detector", sliced=True),
)
_PAPER_CROSSINGS = (
    "gender,age",
    "gender,skin_tone",
    "indoor,nose_mouth_visible",
    "indoor,forehead_visible",
    "indoor,yaw_difference",
)

COVARIATES = {entry.name: entry for entry in _ENTRIES}
MEASURED = tuple(entry.name for entry in _ENTRIES if entry.origin == "photo")
CATEGORIES = tuple(entry.name for entry in _ENTRIES if entry.kind == "category")
DEFAULT_SLICES = (
    *(entry.name for entry in _ENTRIES if entry.sliced and entry.origin in ("label", "pair")),
    *_PAPER_CROSSINGS,
    *(entry.name for entry in _ENTRIES if entry.sliced and entry.origin in ("photo", "detector")),
)


def base_column(name: str) -> str:
    """`age` for `age_difference`, `age_a` and `probe_age`."""
    for before, after in (side.split("{}") for both in SIDES for side in both):
        if name.startswith(before) and name.endswith(after):
            return name.removeprefix(before).removesuffix(after)
    return name.removesuffix(DIFFERENCE)


def is_score(name: str) -> bool:
    """A column of the detector's scores, or of another system's as `--scores` writes them."""
    return base_column(name) == DETECTION_SCORE or name.partition("_")[0] == "score"


def describe(name: str) -> Covariate:
    """The entry of any name. An `X_difference` that has none takes the bins and the unit of `X`."""
    if name in COVARIATES:
        return COVARIATES[name]
    if base := COVARIATES.get(name.removesuffix(DIFFERENCE)):
        return Covariate(name, "pair", bins=base.bins, estimate_bins=base.estimate_bins, unit=base.unit)
    return Covariate(name)
