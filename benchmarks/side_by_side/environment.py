"""The peers' own Python environments, under build/. Their packages clash with facecov's."""

import subprocess
import sys
import venv
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]

_REQUIREMENTS = Path(__file__).with_name("requirements")


def pipeline_python(device: str) -> Path:
    extras = "" if device == "cpu" else "[cuda,cudnn]"
    runtime = f"onnxruntime-gpu{extras}=={version('onnxruntime-gpu')}"
    return _python("pipeline", [*_listed("pipeline"), runtime], ["--no-deps", *_listed("pipeline-no-deps")])


def bob_python() -> Path:
    return _python("bob", _listed("bob"))


def _listed(name: str) -> list[str]:
    return [line for line in (_REQUIREMENTS / f"{name}.txt").read_text().splitlines() if line[:1].isalpha()]


def _python(name: str, *installs: list[str]) -> Path:
    """Built once, and again where the requirements change or the last attempt did not finish."""
    folder = ROOT / "build" / f"peers-{name}"
    python, stamp = folder / "bin/python", folder / "installed.txt"
    if not stamp.exists() or stamp.read_text() != repr(installs):
        print(f"Installing peers into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        for arguments in installs:
            pip = [python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments]
            subprocess.run(pip, check=True, stdout=sys.stderr)
        stamp.write_text(repr(installs))
    return python
