"""1:1 face verification, and the tool that shows where a face model fails."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facecov.errors import FacecovError, InputError

if TYPE_CHECKING:
    from facecov import protocols as protocols
    from facecov.evaluation.evaluate import evaluate as evaluate
    from facecov.verifier import Verifier as Verifier

__version__ = "0.2.0"

# Imported on first use, so that verifying a pair loads no table or plot library.
_HOMES = {"Verifier": "facecov.verifier", "evaluate": "facecov.evaluation"}

__all__ = ["FacecovError", "InputError", "Verifier", "evaluate", "protocols"]


def __getattr__(name: str) -> Any:
    if name == "protocols":
        return import_module("facecov.protocols")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'facecov' has no attribute {name!r}")
