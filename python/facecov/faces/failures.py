"""Why a photo gives no face. The codes are stable: they appear in JSON and in face tables."""

from typing import Any, Literal

from facecov.errors import InputError, short_message, short_name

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
        cause, name = short_message(cause), name and short_name(name)
        super().__init__(cause if name is None else f"{name}: {cause}")
        self.code = code
        self.cause = cause
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.cause, self._name), vars(self)
