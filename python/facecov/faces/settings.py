"""The keywords of `Pipeline`, for the functions that pass them on. It imports no inference library."""

from collections.abc import Sequence
from typing import TypedDict

from facecov._util.choices import Device, Precision
from facecov._util.files import StrPath


class Settings(TypedDict, total=False):
    models: StrPath | Sequence[StrPath]  # folders of weights
    device: Device
    threads: int | None
    mirror: bool
    precision: Precision
    aligned: bool | None  # None: as the protocol says, or as the photos look


SETTING_NAMES = Settings.__optional_keys__
