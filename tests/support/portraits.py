"""The two public-domain portraits that scikit-image and matplotlib ship, as RGB arrays."""

import numpy as np
from matplotlib import cbook
from PIL import Image
from skimage import data


def collins():
    return data.astronaut()


def hopper():
    with Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)) as image:
        return np.array(image)
