"""How much of a face's embedding may come from its photo's flaws, and what that does to a score.

A flaw in one photo lowers the scores of strangers. A flaw in both raises them, because a network embeds all
blurred or blocky faces alike. docs/accuracy.md has the figures.
"""

from collections.abc import Sequence

import numpy as np

from facecov._util.arrays import Doubles, Pixels
from facecov.faces.quality.measures import middle_in_gray

# The feature norm falls as a network sees less of the face. Relative to a typical one: sound, and hopeless.
_NORMS = (0.9, 0.4)
_PROFILE_NORM_LOSS = 0.25  # which is no flaw
# Camera shake leaves the norm alone, so detail is measured too. Nearly all LFW photos have this much.
_SOUND_DETAIL = 0.15
_DETAIL_SIDE = 28  # coarse enough that noise does not pass for detail
_EYE_ALLOWANCE = 2  # the eyes have the most detail, so they count apart only where something hides them


def degradation(crops: Pixels, yaw: Doubles, norms: Sequence[Doubles]) -> Doubles:
    """From 0 for a sound face to 1. `norms` are feature norms, each over its network's typical one."""
    worst = 1 - _least_detail(crops) / _SOUND_DETAIL
    if norms:
        norm = np.mean(norms, axis=0) / (1 - _PROFILE_NORM_LOSS * np.sin(np.radians(yaw)) ** 2)
        sound, hopeless = _NORMS
        worst = np.maximum(worst, (sound - norm) / (sound - hopeless))
    return worst.clip(0, 1)


def needed_score(threshold: float, one: Doubles, other: Doubles) -> Doubles:
    """What pairs with these degradations must score to match. An unknown one may equal its partner's."""
    shared: Doubles = np.nan_to_num(np.fmin(one, other))
    return threshold + (1 - threshold) * shared


def _least_detail(crops: Pixels) -> Doubles:
    """The mean curvature in the smoothest of four directions, over the contrast."""
    gray = middle_in_gray(crops)
    step = max(1, round(gray.shape[1] / _DETAIL_SIDE))
    rows, columns = (side // step for side in gray.shape[1:])
    blocks = [gray[:, y::step, x::step][:, :rows, :columns] for y in range(step) for x in range(step)]
    coarse = np.sum(blocks, axis=0)
    middle = 2 * coarse[:, 1:-1, 1:-1]
    curvatures = [
        coarse[:, 2:, 1:-1] + coarse[:, :-2, 1:-1] - middle,
        coarse[:, 1:-1, 2:] + coarse[:, 1:-1, :-2] - middle,
        (coarse[:, 2:, 2:] + coarse[:, :-2, :-2] - middle) / 2,
        (coarse[:, 2:, :-2] + coarse[:, :-2, 2:] - middle) / 2,
    ]
    by_row = np.abs(curvatures).mean(axis=3, dtype=np.float64)
    eyes = by_row[..., : 1 + rows // 4].mean(axis=2)
    least = np.minimum(by_row.mean(axis=2), _EYE_ALLOWANCE * eyes).min(axis=0)
    return np.asarray(least / np.maximum(coarse.std(axis=(1, 2), dtype=np.float64), 1))
