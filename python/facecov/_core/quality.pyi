from facecov._util.arrays import Doubles, Floats, Pixels

def texture(crops: Pixels) -> Doubles:
    """(2, n): the sharpness and the brightness of the middle of each crop. A blank one's sharpness is NaN."""

def appearance(crops: Pixels) -> Floats:
    """A row of features for each 112-pixel ArcFace crop, as cpp/quality/appearance.hpp lists them."""
