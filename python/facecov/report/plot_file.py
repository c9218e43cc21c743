"""The file of `--plot`. Its metadata marks it as facecov's, and no other file is ever replaced."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from facecov._util.files import atomic_path
from facecov.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_CREATOR = "facecov plot"
_DOTS_PER_INCH = 110


def check_plot(path: Path) -> None:
    """Refuse, before the work, a name that `new_plot` would refuse."""
    if _format(path) not in _FORMATS:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    if path.exists() and not _is_replaceable(path):
        raise InputError(f"{path} exists and is not a plot of facecov's; move it, or choose another --plot")


@contextmanager
def new_plot(path: Path, inches: tuple[float, float], *, private: bool = False) -> Iterator[Figure]:
    """Yield a figure to draw on, which is then saved. `private` is for one that shows faces."""
    from matplotlib import style
    from matplotlib.figure import Figure

    # A user's matplotlibrc could turn photos upside down, ask for LaTeX, or put faces in files beside an SVG.
    with style.context("default"):
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        check_plot(path)
        with atomic_path(path, private=private) as draft:
            figure.savefig(draft, format=_format(path), dpi=_DOTS_PER_INCH, metadata={"Creator": _CREATOR})


def _format(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")


def _is_replaceable(path: Path) -> bool:
    """An empty file, as `mktemp` makes, has nothing to lose."""
    return path.is_file() and (path.stat().st_size == 0 or _CREATOR.encode() in path.read_bytes())
