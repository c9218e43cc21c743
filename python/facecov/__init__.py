"""1:1 face verification, and the tool that shows where a face model fails.

`Verifier` decides on a pair, `evaluate` and `audit` measure a model, and `fit` calibrates one.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Each public name is imported on first use, so that verifying a pair loads no table or plot library.
# Type checkers see only the imports, so they catch a misspelt name.
if TYPE_CHECKING:
    from facecov import protocols as protocols
    from facecov.errors import FacecovError as FacecovError
    from facecov.errors import InputError as InputError
    from facecov.errors import PhotoError as PhotoError
    from facecov.evaluation.evaluate import evaluate as evaluate
    from facecov.evaluation.gate import Requirement as Requirement
    from facecov.faces.image.video import Video as Video
    from facecov.faces.table_io import read_table as read_table
    from facecov.fitting import fit as fit
    from facecov.models.pack_io import load_pack as load_pack
    from facecov.models.pack_io import save_pack as save_pack
    from facecov.report.audit import audit as audit
    from facecov.report.notebook import figure as figure
    from facecov.verifier import EnrolledFace as EnrolledFace
    from facecov.verifier import Verification as Verification
    from facecov.verifier import Verifier as Verifier
else:
    _HOMES = {
        "EnrolledFace": "facecov.verifier",
        "FacecovError": "facecov.errors",
        "InputError": "facecov.errors",
        "PhotoError": "facecov.errors",
        "Requirement": "facecov.evaluation.gate",
        "Verification": "facecov.verifier",
        "Verifier": "facecov.verifier",
        "Video": "facecov.faces.image.video",
        "audit": "facecov.report.audit",
        "evaluate": "facecov.evaluation",
        "figure": "facecov.report.notebook",
        "fit": "facecov.fitting",
        "load_pack": "facecov.models.pack_io",
        "read_table": "facecov.faces.table_io",
        "save_pack": "facecov.models.pack_io",
    }
    __all__ = [*_HOMES, "protocols"]

    def __getattr__(name: str) -> object:
        if name == "protocols":
            return import_module("facecov.protocols")
        if name in _HOMES:
            return getattr(import_module(_HOMES[name]), name)
        raise AttributeError(f"module 'facecov' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
