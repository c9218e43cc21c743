"""A face is a row of 16 numbers: score, centre, width, height, roll and five landmarks."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from facecov._util.arrays import Doubles, Floats, Indices

SMALLEST_FACE: int

def decode(decoder: str, outputs: Sequence[Floats], width: int) -> tuple[Indices, Doubles]:
    """Each image's number of faces, and the faces.

    `outputs` are scores, YuNet's objectness, boxes, landmarks and a GPU's row numbers, each at every stride.
    """

def same_face(centre: complex, size: float, other_centre: complex, other_size: float, /) -> bool: ...
def view_transform(centre: complex, scale: float, roll: float, side: int, flip: bool = False) -> Doubles:
    """The 3×3 map to a square view, with `centre` in its middle and a clockwise `roll` undone."""

class Searches:
    """One for each photo. It belongs to one thread at a time."""

    def __init__(
        self,
        sizes: ArrayLike,
        boxes: ArrayLike,
        policy: str,
        *,
        assume_face: bool,
        aligned: bool,
        trim: bool,
        most_pixels: int,
    ) -> None: ...
    def views(self) -> tuple[list[int], list[float], Doubles, tuple[int, int]]:
        """What the detector must see next: each view's photo, scale and 3×3 map, and their one size."""

    def answer(self, counts: ArrayLike, faces: ArrayLike) -> None:
        """Takes what `decode` gave for those views."""

    def outcomes(self) -> tuple[list[str], Doubles, list[int]]:
        """Once no views are left: each photo's verdict, leading face (or NaN) and number of faces."""

    def faces(self, photo: int) -> Doubles:
        """Those confirmed, largest first."""
