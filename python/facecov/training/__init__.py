"""The paper's networks, their training and their export: the only code that imports PyTorch."""

from importlib.util import find_spec

from facecov.errors import FacecovError

_EXTRA = ("torch", "onnxscript", "safetensors")


def require_torch() -> None:
    """Call before importing any module here other than `recipe`."""
    missing = [name for name in _EXTRA if find_spec(name) is None]
    if missing:
        raise FacecovError(f"this needs {', '.join(missing)}: pip install 'facecov[train]'")
