"""The public API: docs/api.md and the docstrings agree with the code, and the names of 0.1.0 stay."""

import dataclasses
import inspect
import re
from importlib import import_module

import pytest

import facecov
from support import manual
from support.commands import run

# Every name that the manual of 0.1.0 showed.
RELEASED = {
    "facecov": "Verifier evaluate protocols InputError FacecovError",
    "facecov.protocols": "demo lfw cfp ijb folder table scores with_labels",
    "facecov.evaluation": "Block Layout RocAccumulator exact_roc",
    "facecov.evaluation.results": "Results",
    "facecov.evaluation.gate": "Requirement Verdict judge",
    "facecov.evaluation.stress": "stress_test",
    "facecov.evaluation.stress_results": "Stress",
    "facecov.faces.pipeline": "Pipeline",
    "facecov.faces.table_io": "read_table",
    "facecov.fitting": "fit",
    "facecov.models.pack_io": "load_pack save_pack",
    "facecov.report.audit": "Audit",
    "facecov.report.findings": "Finding",
    "facecov.report.terminal": "format_results",
    "facecov.bench.run": "benchmark",
}

# The rows of the page's tables by their first cell. Each further cell is the set of names in it.
ROWS = {
    name: [set(re.findall(r"`(\w+)`", cell)) for cell in cells.split("|")]
    for name, cells in re.findall(
        r"^\| `([\w.]+)` \|(.*)\|$", (manual.ROOT / "docs/api.md").read_text("utf-8"), re.M
    )
}
STABLE = {module: cells[0] for module, cells in ROWS.items() if "." in module}


def parameters(item):
    if inspect.isclass(item) and not dataclasses.is_dataclass(item):
        item = item.__init__
    found = inspect.signature(item).parameters.values() if inspect.isfunction(item) else ()
    named = {each.name for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    return named - {"self"}


def fields(item):
    return {field.name for field in dataclasses.fields(item)} if dataclasses.is_dataclass(item) else set()


def members(item):
    if inspect.ismodule(item):
        return set(item.__all__)
    return {name for name in {*vars(item), *fields(item)} if not name.startswith("_")}


def test_the_page_lists_the_public_names():
    assert ROWS.keys() - STABLE.keys() == set(facecov.__all__) <= set(dir(facecov))


@pytest.mark.parametrize("name", facecov.__all__)
def test_the_page_lists_the_parameters_and_members(name):
    item = getattr(facecov, name)
    assert ROWS[name][1:] == [parameters(item), members(item)]


@pytest.mark.parametrize("name", facecov.__all__)
def test_the_docstring_has_the_parameters_and_an_example(name):
    item = getattr(facecov, name)
    text = inspect.getdoc(item)
    assert parameters(item) | fields(item) <= set(re.findall(r"^    (\w+): ", text, re.M))
    assert "Example:" in text
    assert "Raises:" in text or not inspect.isfunction(item)


def test_the_released_and_the_stable_names_are_where_the_manual_says():
    for module, names in RELEASED.items():
        assert set(names.split()) <= {*dir(import_module(module))}, module
    for module, names in STABLE.items():
        assert names <= {*dir(import_module(module))}, module


def test_the_fields_that_the_released_examples_read_stay():
    from facecov.evaluation.gate import Verdict
    from facecov.evaluation.results import AtThreshold
    from facecov.fitting import Fit
    from facecov.fitting.steps import FitStep
    from facecov.report.audit import Audit
    from facecov.report.findings import Finding

    assert {"pack", "steps"} <= members(Fit)
    assert {"name", "verdict", "tar"} <= members(FitStep)
    assert {"results", "verdict", "stress", "findings", "write"} <= {*dir(Audit), *fields(Audit)}
    assert "outcome" in members(Verdict)
    assert "sentence" in members(Finding)
    assert "fnmr_interval" in members(AtThreshold)


def test_importing_facecov_loads_nothing_else():
    done = run("python", "-c", "import sys, facecov; print([m for m in sys.modules if 'facecov.' in m])")
    assert done.stdout.strip() == "[]"


def test_mypy_knows_each_name_and_catches_a_wrong_one(tmp_path):
    pytest.importorskip("mypy")
    wrong = [
        "facecov.Verifer",
        'facecov.Verifier(device="gpu")',
        'facecov.Verifier(precision="half")',
        'facecov.audit(facecov.protocols.demo(), device="gpu")',
        'facecov.Verifier().verify("a", "b").reason == "no_face"',
    ]
    lines = ["import facecov", *wrong, *(f"facecov.{name}" for name in facecov.__all__)]
    (tmp_path / "user.py").write_text("\n".join(lines))
    # Other libraries are left unread, which keeps this quick.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nfollow_imports = silent\nmypy_path = {manual.ROOT / 'python'}\n"
    )
    done = run("python", "-m", "mypy", "--no-site-packages", "user.py", cwd=tmp_path)
    faulty = [lines[int(number) - 1] for number in re.findall(r"^user.py:(\d+): error", done.stdout, re.M)]
    assert faulty == wrong, done.stdout + done.stderr


def test_an_audit_gates_and_writes_the_report(tmp_path):
    seen = []
    report = facecov.audit(
        facecov.protocols.demo(),
        by="indoor",
        default_slices=False,
        threshold=0.3,
        require=["fnmr[gender]<=1", facecov.Requirement.parse("fnmr<=1e-9")],
        out=tmp_path,
        on_result=seen.append,
    )
    assert [check.outcome for check in report.verdict.checks] == ["pass", "fail"]
    assert report.results.run.by == ("indoor", "gender")
    assert (tmp_path / "report.html").exists()
    assert seen[0] is report


@pytest.mark.parametrize(
    ("options", "message"),
    [({"require": "fnmr<=0.1"}, "needs --threshold"), ({"stress": True}, "needs photos")],
)
def test_an_audit_refuses_what_it_cannot_judge(options, message):
    with pytest.raises(facecov.InputError, match=message):
        facecov.audit(facecov.protocols.demo, **options)
