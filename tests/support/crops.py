"""Many different face crops, made from the two portraits."""

import numpy as np
from PIL import Image

from support import portraits

_FACES = ((portraits.collins, (225, 118), 130), (portraits.hopper, (262, 222), 240))  # centre and side


def portrait_crops(count, seed=0):
    """112×112, with the framing, tilt and exposure varied. The two people alternate."""
    random = np.random.default_rng(seed)
    faces = [(Image.fromarray(read()), centre, side) for read, centre, side in _FACES]
    crops = []
    for index in range(count):
        photo, centre, side = faces[index % 2]
        x, y = centre + random.normal(0, 0.03 * side, 2)
        half = side / 2 * random.uniform(0.85, 1.15)
        turned = photo.rotate(random.uniform(-15, 15), Image.Resampling.BILINEAR, center=(x, y))
        crop = np.asarray(turned.resize((112, 112), box=(x - half, y - half, x + half, y + half)))
        crops.append((crop * random.uniform(0.6, 1.2)).clip(0, 255))
    return np.array(crops, np.uint8)
