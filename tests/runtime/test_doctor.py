import os
import re

import pytest

from support import commands


def doctor(tmp_path, **env):
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return commands.run("facecov", "doctor", env={"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""} | env)


def test_a_sound_install(tmp_path, default_weights, cache):
    result = doctor(tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    for fact in (
        "instruction set",
        "CPUExecutionProvider",
        "no NVIDIA GPU",
        str(cache),
        str(default_weights),
    ):
        assert fact in result.stdout
    assert not cache.exists()


def test_a_broken_install_gets_its_remedies_and_the_other_checks_still_run(tmp_path, cache):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('half of it is gone')")
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
    cache.touch()
    result = doctor(tmp_path, FACECOV_MODELS=tmp_path / "mistyped")
    assert result.returncode == 2
    for fact in (
        "overwrite each other",
        "half of it is gone",
        "pip uninstall",
        "not writable",
        "mistyped",
        "sface",
    ):
        assert fact in result.stdout


def test_heics_package_may_be_removed(tmp_path, default_weights, cache):
    for name in ("pillow_heif", "pi_heif"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError('removed')")
    result = doctor(tmp_path)
    assert result.returncode == 0
    assert "refused: pillow-heif is not installed" in result.stdout


@pytest.mark.parametrize(
    ("kernel", "build"), [("5.15.148-tegra", "jp6/cu126"), ("6.8.12-tegra", "onnxruntime-gpu>=1.32")]
)
def test_no_remedy_removes_a_jetsons_own_build(tmp_path, cache, kernel, build):
    (tmp_path / "sitecustomize.py").write_text(f"import platform; platform.release = lambda: {kernel!r}")
    for module in ("onnxruntime", "onnx"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('compiled against NumPy 1')")
    (tmp_path / "onnxruntime-1.0.dist-info").mkdir()
    output = doctor(tmp_path).stdout
    assert set(re.findall(r"pip uninstall -y ([\w -]+)", output)) == {"onnxruntime"}
    assert build in output
    remedies = [line for line in output.splitlines() if "BROKEN" in line and "onnx" in line]
    assert {'"numpy<2"' in line for line in remedies} == {kernel.startswith("5")}
