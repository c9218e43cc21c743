import csv
import json
import re
from dataclasses import fields, replace

import numpy as np
import pytest

import facecov
from facecov._util.text import columns
from facecov.evaluation.stress_results import StressCurve, StressPoint
from facecov.report.audit import FILE_NAMES, Audit
from facecov.report.numbers import threshold
from facecov.report.sections.stress import describe_curve
from facecov.report.terminal import format_results
from support.audits import Page

LABELS = ["=1+1", "@SUM(A1)", "-1", "张伟, <b>", "\x1b[31mred\n"]


@pytest.fixture(scope="module")
def results():
    protocol = facecov.protocols.demo(subjects=100)
    odd = np.array(LABELS, object)[np.arange(len(protocol.faces)) // 5 % len(LABELS)]
    faces = replace(protocol.faces, covariates={"gender": protocol.faces.covariates["gender"], "odd": odd})
    return facecov.evaluate(replace(protocol, faces=faces), by=["odd"], sensitivity=True)


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    Audit(results).write(out)
    return out


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_csv_files_hold_the_numbers_of_the_json(folder):
    assert {file.name for file in folder.glob("[!.]*.*")} == set(FILE_NAMES) - {"stress.csv", "decisions.csv"}
    report = json.loads((folder / "report.json").read_text(), parse_constant=pytest.fail)
    stored = next(part for part in report["systems"]["fusion"]["slices"] if part["value"] == "female")
    (row,) = (
        row for row in rows(folder / "slices.csv") if (row["system"], row["value"]) == ("fusion", "female")
    )
    assert float(row["fmr"]) == stored["at_threshold"]["fmr"]
    assert [float(row["fnmr_interval_low"]), float(row["fnmr_interval_high"])] == stored["at_threshold"][
        "fnmr_interval"
    ]
    points = [
        row
        for row in rows(folder / "tar_at_far.csv")
        if (row["system"], row["value"]) == ("fusion", "female")
    ]
    assert [float(row["tar"]) if row["tar"] else None for row in points] == [
        at["tar"] for at in stored["tar_at_far"]
    ]


def test_excel_is_told_that_the_csv_files_are_utf_8(folder):
    assert {file.read_bytes()[:3] for file in folder.glob("*.csv")} == {b"\xef\xbb\xbf"}


def test_formulas_are_escaped_in_csv_and_numbers_and_json_are_not(folder):
    values = {row["value"] for row in rows(folder / "slices.csv") if row["covariate"] == "odd"}
    assert values == {"'=1+1", "'@SUM(A1)", *LABELS[2:], "mixed"}
    assert any(float(row["difference"]) < 0 for row in rows(folder / "differences.csv"))
    slices = json.loads((folder / "report.json").read_text())["systems"]["fusion"]["slices"]
    assert set(LABELS) <= {part["value"] for part in slices}


def test_the_terminal_flags_thin_and_unsupported_rates(results):
    text = format_results(results)
    assert "synthetic" in text
    assert "\x1b" not in text
    lines = text.splitlines()
    row = next(line for line in lines[lines.index("TAR % at FAR") :] if line.startswith("fusion")).split()
    # 123,750 impostor pairs allow 123 false matches at 1e-3, 12 at 1e-4, 1 at 1e-5 and none beyond.
    assert [cell.endswith("*") for cell in row[1:6]] == [False, False, False, True, True]
    assert row[6:8] == ["n/a", "n/a"]
    assert float(row[3]) == pytest.approx(100 * results.overall.tar_at_far[2].tar, abs=0.005)


def test_columns_line_up_with_wide_letters_and_drop_when_empty():
    assert columns([["name", "none", "n"], ["张伟", "", "1"], ["a", "", "22"]]) == [
        "name   n",
        "张伟   1",
        "a     22",
    ]


@pytest.mark.parametrize("distances", [False, True])
@pytest.mark.parametrize("step", [1, 1e-9], ids=["whole scores", "fine scores"])
def test_a_threshold_copied_from_a_report_admits_no_more_false_matches(tmp_path, distances, step):
    rng, sign = np.random.default_rng(0), -1 if distances else 1
    genuine, impostor = (sign * step * np.round(rng.normal(mean, 2, 5000) / step) for mean in (26, 20))
    for name, scores in (("g", genuine), ("i", impostor)):
        np.savetxt(tmp_path / name, scores)
    protocol = facecov.protocols.scores(genuine=tmp_path / "g", impostor=tmp_path / "i", distances=distances)
    found = facecov.evaluate(protocol)
    Audit(found).write(tmp_path / "out")

    shown = re.findall(r"^1e-\d .*\] +(\S+) +([\d,]+)$", format_results(found), re.MULTILINE)
    assert len(shown) == 3
    page = Page(tmp_path / "out/report.html").text
    for text, matches in shown:
        assert (sign * impostor >= sign * float(text)).sum() == int(matches)
        assert text in page
    assert f"of {shown[-1][0]} or" in page


def test_a_threshold_that_was_given_is_shown_as_it_was_typed():
    assert [threshold(value, False) for value in (0.3, -0.1, 70, 1e-7)] == ["0.3", "-0.1", "70", "1e-07"]


def test_the_terminal_heads_its_columns_with_the_fars_that_were_asked_for():
    lines = format_results(facecov.evaluate(facecov.protocols.demo(40), fars=[0.05, 0.002])).splitlines()
    assert lines[lines.index("TAR % at FAR") + 1].split()[:4] == ["System", "5e-2", "2e-3", "AUC"]


def test_a_rise_under_stress_that_few_pairs_cannot_prove_does_not_read_as_none():
    none = StressPoint(**{item.name: 0 for item in fields(StressPoint)} | {"fnmr_interval": (0, 0.5)})
    level, risen = (
        StressCurve("blur", "sigma", (none, replace(none, grade=4, fnmr=rate))) for rate in (0, 0.5)
    )
    assert describe_curve(level).startswith("No rise")
    assert "too few to tell that rise" in describe_curve(risen)
