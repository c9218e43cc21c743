"""A perceptual hash of an aligned face, which tells copies of one picture from other photos of its person."""

import numpy as np
from numpy.typing import NDArray

from facecov._util.arrays import Pixels

_FREQUENCIES = 20
HASH_BYTES = _FREQUENCIES**2 // 8
_MOST_DIFFERING = 0.125  # of the bits


def picture_hashes(crops: Pixels) -> NDArray[np.uint8]:
    """The signs of each crop's lowest cosine frequencies, within a margin that a tight copy may lack."""
    height, width = crops.shape[1:3]
    green = crops[:, height // 4 : height * 7 // 8, width // 5 : width * 4 // 5, 1].astype(np.float32)
    down, across = (
        np.cos(np.outer(np.arange(_FREQUENCIES), np.arange(length) + 0.5) * (np.pi / length))
        for length in green.shape[1:]
    )
    return np.packbits((down @ green @ across.T).reshape(len(crops), -1) > 0, axis=1)


def same_hash(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> bool:
    return bool(np.unpackbits(one ^ other).mean() <= _MOST_DIFFERING)
