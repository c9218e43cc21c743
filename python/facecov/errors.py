"""The exceptions that facecov raises on purpose. Their messages are for the user, and may be logged."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

# A longer name or value may be a photo in base64, so only its ends are repeated.
LONGEST_NAME = 255
_KEPT_OF_A_NAME = 40
_LONGEST_LINE, _KEPT_OF_A_LINE = 800, 120
_LONGEST_MESSAGE = 2000
_LONG_VALUE = re.compile(
    rf"""\S*(?:[\w+/-]{{60,76}}\s{{1,2}}){{3,}}\S*  # base64 in lines
    | (?<!\w)'[^'\n]{{{LONGEST_NAME + 1},}}'(?!\w)
    | \S{{{LONGEST_NAME + 4},}}  # with room for quotes and a colon""",
    re.VERBOSE,
)


class FacecovError(Exception):
    """The base of facecov's errors: something that the user can mend, such as a device or a download.

    Example:
        try:
            verifier = facecov.Verifier(device="cuda")
        except facecov.FacecovError as error:
            print(error)
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(short_message(each) if isinstance(each, str) else each for each in args))
        shorten_causes(sys.exc_info()[1])  # which a logged traceback shows too


class InputError(FacecovError, ValueError):
    """A bad file or argument. The message names it and the cause.

    Example:
        try:
            table = facecov.read_table("faces.parquet")
        except facecov.InputError as error:
            print(error)
    """


@cache
def warn_once(message: str) -> None:
    """For a trouble that each model of a pack meets again."""
    logging.getLogger("facecov").warning("%s", message)


def short_name(name: str) -> str:
    """A path or another value of the user's, as a message or a result may repeat it."""
    return _ends(name, LONGEST_NAME, _KEPT_OF_A_NAME)


def short_message(message: str) -> str:
    """Without the middle of any long value that it repeats."""
    message = _ends(message, 4 * _LONGEST_MESSAGE, 2 * _LONGEST_MESSAGE)  # bounds the search
    message = _LONG_VALUE.sub(lambda value: short_name(value[0]), message)
    message = "\n".join(_ends(line, _LONGEST_LINE, _KEPT_OF_A_LINE) for line in message.split("\n"))
    return _ends(message, _LONGEST_MESSAGE, _KEPT_OF_A_LINE)


def shorten_causes(error: BaseException | None) -> None:
    """Shorten, in place, what an exception and those that led to it repeat of their input."""
    while error is not None:
        if isinstance(error, OSError) and len(str(error.filename)) > LONGEST_NAME:
            error.filename = short_name(str(error.filename))
        if isinstance(error, OSError) and error.strerror:  # pyarrow puts the name there
            error.strerror = short_message(error.strerror)
        error.args = tuple(short_message(each) if isinstance(each, str) else each for each in error.args)
        error = error.__context__


@contextmanager
def short_errors() -> Iterator[None]:
    """For public calls, through which the errors of Python and of other libraries pass."""
    try:
        yield
    except Exception as error:
        shorten_causes(error)
        raise


def _ends(text: str, longest: int, kept: int) -> str:
    return text if len(text) <= longest else f"{text[:kept]}...{text[-kept:]}"


Code = Literal[
    "unreadable",
    "too-large",
    "no-face",
    "face-too-small",
    "multiple-faces",
    "bad-embedding",
    "other-pack",
    "different-people",
]


class PhotoError(InputError):
    """A photo that has no usable face, or cannot be read.

    Args:
        code: Why, as a stable code such as "no-face". It is kept as an attribute.
        cause: Why, in words that leave the photo's name out. It is kept as an attribute.
        name: The photo's path, which then starts the message.

    Example:
        try:
            face = facecov.Verifier().embed("passport.jpg")
        except facecov.PhotoError as error:
            print(error.code, error.cause)
    """

    def __init__(self, code: Code, cause: str, name: str | None = None) -> None:
        cause, name = short_message(cause), name and short_name(name)
        super().__init__(cause if name is None else f"{name}: {cause}")
        self.code: Code = code
        self.cause = cause
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.cause, self._name), vars(self)
