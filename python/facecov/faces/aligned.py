"""Images that are already aligned crops, and are only resized."""

import numpy as np

from facecov._util.arrays import Doubles
from facecov.models.card import Crop


def template_in(width: int, height: int, crop: Crop) -> Doubles:
    """The landmarks that resize an image to `crop`. A narrower one, such as 96 by 112, is centred."""
    middle = (np.array(crop.size) - 1) / 2
    scaled = (np.array(crop.template) - middle) * height / crop.size[1]
    return np.asarray(scaled + (np.array([width, height]) - 1) / 2)
