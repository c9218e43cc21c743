"""Results as a data frame, as HTML, and as matplotlib figures."""

import io
import sys

import numpy as np
import pytest

import facecov
from facecov.protocols import ScoreProtocol
from facecov.protocols.protocol import ScoreBlock
from support.audits import AWKWARD, THRESHOLD, counted


@pytest.fixture(scope="module")
def report():
    groups = {label: (10 + 30 * at, 40) for at, label in enumerate(AWKWARD[:3])}
    return facecov.audit(counted(groups), by="site", threshold=THRESHOLD, require="fnmr<=0.5")


def test_the_frame_has_the_rows_of_slices_csv(report, tmp_path):
    pandas = pytest.importorskip("pandas")
    report.write(tmp_path)
    frame, written = report.results.to_pandas(), pandas.read_csv(tmp_path / "slices.csv")
    assert list(frame.columns) == list(written.columns)
    assert frame.set_index("value").loc[AWKWARD[1], "fnmr"] == 40 / 2000
    np.testing.assert_allclose(frame["fmr_interval_high"], written["fmr_interval_high"])


def test_pandas_is_optional(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(facecov.FacecovError, match="pip install pandas"):
        report.results.to_pandas()


def test_the_summaries_are_short_and_labels_stay_text():
    report = facecov.audit(counted({AWKWARD[0]: (400, 5), "b": (5, 5)}), by="site", threshold=THRESHOLD)
    assert "FNMR 0.101" in repr(report.results) in repr(report)
    assert len(repr(report)) < 200
    assert "&lt;script&gt;" in report._repr_html_()
    assert "<script>" not in report._repr_html_()


def test_each_figure_of_the_page_is_a_call(report, tmp_path):
    report.write(tmp_path)
    names = sorted(file.stem for file in (tmp_path / "figures").iterdir())
    assert {"det", "fmr-threshold", "01-site-det", "01-site-tar", "01-site-fnmr-threshold"} <= set(names)
    assert all(facecov.figure(report, name).axes[0].lines for name in names)
    for name in ("det", "fnmr"):  # one label would be a faulty formula
        facecov.figure(report.results, name, by="Site").savefig(io.BytesIO(), dpi=20)
    with pytest.raises(facecov.InputError, match="they have: det, roc"):
        facecov.figure(report, "pie")
    with pytest.raises(facecov.InputError, match="but by: site"):
        facecov.figure(report, "det", by="age")


@pytest.mark.parametrize("distances", [False, True])
def test_the_curves_are_the_rates_of_the_scores(distances):
    genuine = np.arange(4000) < 1000
    scores = np.random.default_rng(0).normal(2.0 * genuine)
    scores[:50] = np.nan
    protocol = ScoreProtocol("scores", lambda: iter([ScoreBlock(scores, genuine)]), distances=distances)
    results, sign = facecov.evaluate(protocol), -1 if distances else 1

    def drawn(name):
        return facecov.figure(results, name).axes[0].lines[0].get_data()

    def rates(thresholds):
        matches = scores >= np.reshape(thresholds, (-1, 1))
        return matches[:, ~genuine].mean(axis=1), 1 - matches[:, genuine].mean(axis=1)

    for at, name in enumerate(("fmr-threshold", "fnmr-threshold")):
        thresholds, found = drawn(name)
        np.testing.assert_allclose(found, rates(sign * thresholds)[at])
    fmr, fnmr = (values[2::2] for values in drawn("det"))
    ranked = np.append(np.sort(scores[~genuine])[::-1], -np.inf)
    np.testing.assert_allclose(fnmr, rates(np.nextafter(ranked[np.round(fmr * 3000).astype(int)], 9))[1])
