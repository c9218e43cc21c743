import subprocess
import sys

import pytest

from facecov import FacecovError, training


def test_the_commands_are_described_without_importing_torch():
    modules = "facecov.cli.train, facecov.cli.models.export, facecov.curation.curate"
    code = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(FacecovError, match=r"onnxscript.*facecov\[train\]"):
        training.require_torch()
