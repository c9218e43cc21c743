"""How much of a face's embedding may come from its photo's flaws, and what that does to a score.

A flaw in one photo lowers the scores of strangers. A flaw in both raises them, because a network embeds all
blurred or blocky faces alike. docs/accuracy.md has the figures.
"""

from collections.abc import Sequence

import numpy as np

from facecov._util.arrays import Doubles, Pixels
from facecov.faces.quality.measures import middle_in_gray

# An embedding gets shorter as a network sees less of the face. In typical lengths: sound, and hopeless.
_LENGTHS = (0.9, 0.4)
_PROFILE_SHORTENING = 0.25  # which is no flaw
# Camera shake leaves the length alone, so detail is measured too. Nearly all LFW photos have this much.
_SOUND_DETAIL = 0.15
_DETAIL_SIDE = 28  # coarse enough that noise does not pass for detail
_EYE_ALLOWANCE = 2  # the eyes have the most detail, so they count apart only where something hides them


def degradation(crops: Pixels, yaw: Doubles, lengths: Sequence[Doubles]) -> Doubles:
    """From 0 for a sound face to 1. `lengths` are the embeddings', over their networks' typical ones."""
    worst = 1 - _least_detail(crops) / _SOUND_DETAIL
    if lengths:
        length = np.mean(lengths, axis=0) / (1 - _PROFILE_SHORTENING * np.sin(np.radians(yaw)) ** 2)
        sound, hopeless = _LENGTHS
        worst = np.maximum(worst, (sound - length) / (sound - hopeless))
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
