"""The keywords of `Pipeline`, for the functions that pass them on. It imports no inference library."""

from collections.abc import Sequence
from typing import TypedDict

from facecov._util.files import StrPath


class Settings(TypedDict, total=False):
    models: StrPath | Sequence[StrPath]  # folders of weights
    device: str
    threads: int | None
    mirror: bool
    precision: str


SETTING_NAMES = Settings.__optional_keys__
