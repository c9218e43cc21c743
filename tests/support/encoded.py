"""A picture, its files, and how far from it they decode."""

from io import BytesIO

import numpy as np
from PIL import Image

from facecov.faces.image.decode import read_photo
from support import portraits

PICTURE = portraits.collins()[:300, 60:400]


def encode(image, kind, **options):
    stream = BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(stream, kind, **options)
    return stream.getvalue()


def error(source, expected=PICTURE):
    return np.abs(read_photo(source).pixels().astype(int) - expected).mean()
