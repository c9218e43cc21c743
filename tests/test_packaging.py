"""What pyproject.toml declares agrees with the code. The test extra would hide a missing dependency."""

import ast
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import facecov
from facecov.models.pack_io import load_pack
from facecov.models.records import read_toml

PROJECT = read_toml(Path(__file__).parents[1] / "pyproject.toml")["project"]
DISTRIBUTIONS = {"PIL": "pillow", "google": "protobuf"}  # where the module has another name
OPTIONAL_IMPORTS = {
    "training": {"torch", "safetensors"},
    "cluster": {"cryptography", "distributed"},
    "faces/image/video_decoder.py": {"cv2"},
    "evaluation/results.py": {"pandas"},
}
STANDARD = sys.stdlib_module_names | {"tomllib"}
FOR_TYPE_CHECKERS = {"typing_extensions"}


def imports(file):
    tree = ast.parse(file.read_bytes())
    guards = (
        node for node in tree.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    )
    unexecuted = {node for guard in guards for node in guard.body}
    for node in ast.walk(tree):
        if node in unexecuted and getattr(node, "module", None) in FOR_TYPE_CHECKERS:
            continue
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def applying(**environment):
    requirements = map(Requirement, PROJECT["dependencies"])
    return [one for one in requirements if not one.marker or one.marker.evaluate(environment)]


def required(**environment):
    return {one.name for one in applying(**environment)}


def admits(package, version, **environment):
    return all(version in one.specifier for one in applying(**environment) if one.name == package)


def test_the_dependencies_are_exactly_what_the_package_imports():
    package = Path(facecov.__file__).parent
    modules = set()
    for file in package.rglob("*.py"):
        optional = (names for home, names in OPTIONAL_IMPORTS.items() if file.is_relative_to(package / home))
        modules |= set(imports(file)).difference(*optional)
    imported = {canonicalize_name(DISTRIBUTIONS.get(name, name)) for name in modules - STANDARD - {"facecov"}}
    assert imported == required(sys_platform="darwin", python_version="3.10")


@pytest.mark.parametrize(
    ("system", "machine", "kernel", "python", "runtime", "numpy_2"),
    [
        ("linux", "x86_64", "6.8.0-45-generic", "3.10", "onnxruntime-gpu", True),
        ("linux", "aarch64", "5.15.148-tegra", "3.10", "onnxruntime-gpu", False),  # JetPack 6
        ("linux", "aarch64", "6.8.12-tegra", "3.12", "onnxruntime-gpu", True),  # JetPack 7
        ("linux", "aarch64", "6.8.0-1013-nvidia-64k", "3.12", "onnxruntime-gpu", True),
        ("linux", "aarch64", "6.8.0-1013-nvidia-64k", "3.10", "onnxruntime", True),
        ("linux", "aarch64", "5.15.0-1061-raspi", "3.10", "onnxruntime", True),
        ("linux", "aarch64", "4.18.0-553.el8_10.aarch64", "3.12", "onnxruntime", True),  # glibc 2.28
        ("darwin", "arm64", "24.1.0", "3.12", "onnxruntime", True),
    ],
)
def test_each_platform_gets_one_onnxruntime_and_a_numpy_for_it(
    system, machine, kernel, python, runtime, numpy_2
):
    host = {
        "sys_platform": system,
        "platform_machine": machine,
        "platform_release": kernel,
        "python_version": python,
    }
    assert {name for name in required(**host) if name.startswith("onnxruntime")} == {runtime}
    assert admits(runtime, "1.23.0", **host)  # so pip keeps a Jetson's own build
    assert admits("numpy", "2.2.6", **host) == numpy_2


@pytest.mark.parametrize(
    ("package", "version"),
    [
        ("pillow", "12.2.0"),  # CVE-2026-59199
        ("onnx", "1.21.0"),  # CVE-2026-63632
        ("protobuf", "6.33.4"),  # CVE-2026-0994
        ("pyarrow", "23.0.0"),  # CVE-2026-25087
    ],
)
def test_decoders_with_known_faults_are_not_admitted(package, version):
    assert not admits(package, version, python_version="3.10")


def test_the_declared_version_is_the_one_that_reports_name():
    assert PROJECT["version"] == facecov.__version__


def test_the_default_pack_states_its_licences_and_promises_no_more():
    description = load_pack("default").description
    assert all(fact in description for fact in ("MIT", "Apache-2.0", "training set is not named"))
    assert "commercial" not in description
