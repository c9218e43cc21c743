"""Why a photo gives no face. The codes are stable: they appear in JSON and in face tables."""

from typing import Literal

from facecov.errors import InputError

Code = Literal[
    "unreadable",
    "too-large",
    "no-face",
    "face-too-small",
    "multiple-faces",
    "bad-embedding",
    "other-pack",
]


class PhotoError(InputError):
    """A photo that cannot be compared. `cause` leaves the photo's name out."""

    def __init__(self, code: Code, cause: str, name: str | None = None) -> None:
        super().__init__(cause if name is None else f"{name}: {cause}")
        self.code = code
        self.cause = cause
