"""What pyproject.toml declares agrees with the code. The test extra would hide a missing dependency."""

import ast
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import facecov
from facecov.models.records import read_toml

PROJECT = read_toml(Path(__file__).parents[1] / "pyproject.toml")["project"]
DISTRIBUTIONS = {"PIL": "pillow", "google": "protobuf"}  # where the module has another name
IMPORTED_FOR_EXTRAS = {"training": {"torch", "safetensors"}, "cluster": {"distributed"}}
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


def required(**environment):
    requirements = map(Requirement, PROJECT["dependencies"])
    return {one.name for one in requirements if not one.marker or one.marker.evaluate(environment)}


def test_the_dependencies_are_exactly_what_the_package_imports():
    package = Path(facecov.__file__).parent
    modules = set()
    for file in package.rglob("*.py"):
        modules |= set(imports(file)) - IMPORTED_FOR_EXTRAS.get(file.relative_to(package).parts[0], set())
    imported = {canonicalize_name(DISTRIBUTIONS.get(name, name)) for name in modules - STANDARD - {"facecov"}}
    assert imported == required(sys_platform="darwin", python_version="3.10")


@pytest.mark.parametrize(
    ("system", "machine", "python", "runtime"),
    [
        ("linux", "x86_64", "3.11", "onnxruntime-gpu"),
        ("linux", "aarch64", "3.10", "onnxruntime-gpu"),  # JetPack 6
        ("linux", "aarch64", "3.12", "onnxruntime-gpu"),  # JetPack 7
        ("darwin", "arm64", "3.12", "onnxruntime"),
    ],
)
def test_each_platform_gets_one_onnxruntime(system, machine, python, runtime):
    names = required(sys_platform=system, platform_machine=machine, python_version=python)
    assert {name for name in names if name.startswith("onnxruntime")} == {runtime}


def test_the_declared_version_is_the_one_that_reports_name():
    assert PROJECT["version"] == facecov.__version__
