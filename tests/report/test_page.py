import base64
import csv
import io
import json
import stat
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import facecov
from facecov import protocols
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol
from facecov.report.audit import Audit
from facecov.report.charts import Axis, Estimate, Forest
from facecov.report.svg import place, to_svg
from support import commands
from support.audits import AWKWARD, THRESHOLD, Page, counted

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    Audit(facecov.evaluate(protocols.demo(150), sensitivity=True), command="facecov-eval demo").write(out)
    return out


def test_the_page_opens_with_the_findings_and_has_every_part(demo):
    page = Page(demo / "report.html")
    sections = [section["id"] for section in page.all("section")]
    assert sections == ["findings", "overall", "worst_group", "covariates", "systems", "discard", "repeat"]
    sentences = [
        finding["sentence"] for finding in json.loads((demo / "report.json").read_text())["findings"]
    ]
    places = [page.text.index(sentence) for sentence in sentences]
    assert places
    assert places == sorted(places)
    for words in (
        "Synthetic data",
        "facecov-eval demo",
        facecov.__version__,
        "Sensitivity",
        "FMR between groups",
    ):
        assert words in page.text


def test_the_page_needs_nothing_outside_itself(demo):
    page = Page(demo / "report.html")
    assert not page.all("script")
    addresses = [found[name] for _, found in page.elements for name in ("href", "src") if name in found]
    targets = {f"#{found['id']}" for _, found in page.elements if "id" in found}
    assert set(addresses) <= targets | {"data:,"}
    assert "url(" not in page.text


def test_each_figure_is_a_file_too(demo):
    files = list((demo / "figures").iterdir())
    assert len(files) == len(Page(demo / "report.html").all("svg")) > 20
    assert all(ElementTree.parse(file).getroot().tag == f"{SVG}svg" for file in files)
    assert not any("nan" in file.read_text(encoding="utf-8") for file in files)


@pytest.mark.parametrize("axis", [Axis.linear(0, 0.1), Axis.decades(1e-4, 1e-1)], ids=["linear", "log"])
def test_marks_stand_on_the_grid_lines_of_their_values(axis):
    (low, _), (middle, _), (high, _) = sorted(axis.ticks)[:3]
    figure = ElementTree.fromstring(
        to_svg(Forest("f", "t", axis, [Estimate("a", middle, (low, high), "")], None))
    )
    places = {text.text: float(text.get("x")) for text in figure.iter(f"{SVG}text")}
    expected = [places[label] for _, label in sorted(axis.ticks)[:3]]
    bar = list(figure.iter(f"{SVG}polyline"))[-1].get("points").split()
    drawn = [bar[0].split(",")[0], figure.find(f"{SVG}circle").get("cx"), bar[1].split(",")[0]]
    assert list(map(float, drawn)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(("low", "high"), [(0, 0), (3, 3), (-2, -2), (1e6, 1e6 + 1e-8), (-1e300, 1e300)])
def test_an_axis_holds_any_range_of_scores(low, high):
    axis = Axis.linear(low, high)
    assert 0 <= place(axis, low, 0, 1) <= place(axis, high, 0, 1) <= 1
    assert len({label for _, label in axis.ticks}) == len(axis.ticks) > 1


def test_labels_stay_text_in_the_page_the_plots_and_the_tables(tmp_path):
    scores = tmp_path / "scores.csv"
    random = np.random.default_rng(0)
    with scores.open("w", encoding="utf-8", newline="") as file:
        rows = [
            (label, random.normal(label * (1 + (value != AWKWARD[0])), 0.5), value)
            for value in AWKWARD
            for label in [0, 1] * 200
        ]
        csv.writer(file).writerows([("label", "score", "<i>../组"), *rows])
    out = tmp_path / "out"
    done = commands.run("facecov-eval", "scores", scores, "--by", "<i>../组", "--fmr", "0.05", "--out", out)
    assert done.returncode == 0, done.stderr

    page = Page(out / "report.html")
    assert not page.all("script")
    assert len(page.all("i")) == 5  # the key's own
    assert f"is “{AWKWARD[0]}”" in page.text
    assert "assume independent pairs" in page.text
    (plot,) = (out / "figures").glob("*-fnmr.svg")
    assert set(AWKWARD) <= set(ElementTree.parse(plot).getroot().itertext())
    assert set(AWKWARD) <= set(page.texts)
    with (out / "slices.csv").open(encoding="utf-8-sig", newline="") as file:
        values = {row["value"] for row in csv.DictReader(file)}
    assert values == {"", "'=1+1", *AWKWARD} - {"=1+1"}


def test_letters_that_xml_cannot_hold_are_shown_as_escapes(tmp_path):
    results = facecov.evaluate(
        counted({"a\x00\x1b": (300, 9), "b\udce9": (9, 9)}), by="site", threshold=THRESHOLD
    )
    Audit(results).write(tmp_path)
    (plot,) = (tmp_path / "figures").glob("*-fnmr.svg")
    assert {r"a\x00\x1b", r"b\udce9"} <= set(ElementTree.parse(plot).getroot().itertext())


@pytest.mark.parametrize("errors", [(0, 0), (1, 0), (0, 1), (3, 3)])
@pytest.mark.parametrize("intervals", [True, False])
def test_a_few_pairs_with_no_errors_or_only_errors_make_a_page(tmp_path, errors, intervals):
    protocol = counted({"a": errors, "b": errors}, pairs=3)
    Audit(facecov.evaluate(protocol, by="site", threshold=THRESHOLD, intervals=intervals)).write(tmp_path)
    text = Page(tmp_path / "report.html").text
    assert f"rejected in {2 * errors[0]} of 6 pairs" in text
    assert ("No group's error rate differs" if intervals else "No intervals were computed") in text


def test_of_many_groups_the_page_keeps_those_that_differ(tmp_path):
    groups = {f"site {number:02}": (150 if number == 0 else 10, 5) for number in range(60)}
    Audit(facecov.evaluate(counted(groups, pairs=300), by="site", threshold=THRESHOLD)).write(tmp_path)
    (plot,) = (tmp_path / "figures").glob("*-fnmr.svg")
    assert "site 00" in ElementTree.parse(plot).getroot().itertext()
    assert "slices.csv has 30 more slices" in Page(tmp_path / "report.html").text


@pytest.fixture
def people(tmp_path):
    """Ada's red and green photos do not match, and her red one matches Bob's blue one. Eve's is missing."""
    colours = {"red.png": (255, 0, 0), "green.png": (0, 255, 0), "blue.png": (0, 0, 255)}
    for name, colour in colours.items():
        Image.new("RGB", (50, 50), colour).save(tmp_path / name)
    vectors = np.array([(1, 0, 0), (0, 1, 0), (1, 0, 0.1), (0, 1, 0.5)], np.float32)
    faces = FaceTable.pending(
        [*colours, "gone.png"], ["Ada Example", "Ada Example", "<b>Bob", "Eve"], root=tmp_path
    )
    return Protocol("people", replace(faces, statuses=np.full(4, "ok", object), embeddings={"mine": vectors}))


def test_names_and_faces_appear_only_on_request(people, tmp_path):
    out = tmp_path / "out"
    Audit(facecov.evaluate(people, threshold=THRESHOLD, worst=5)).write(out)
    page = Page(out / "report.html")
    pictures = [
        Image.open(io.BytesIO(base64.b64decode(image["src"].split(",")[1]))) for image in page.all("img")
    ]
    assert ["RGB"[np.argmax(picture.getpixel((56, 56)))] for picture in pictures] == list("RBGRG")
    assert {"Ada Example", "<b>Bob", "Eve"} <= set(page.texts)
    assert stat.S_IMODE((out / "report.html").stat().st_mode) == 0o600
    assert [file.name for file in out.rglob("*.*") if b"Ada" in file.read_bytes()] == ["report.html"]

    Audit(facecov.evaluate(people, threshold=THRESHOLD)).write(out)
    assert not Page(out / "report.html").all("img")
    assert not [
        file for file in out.rglob("*.*") if b"Ada" in file.read_bytes() or b".png" in file.read_bytes()
    ]


def test_show_faces_needs_a_report():
    done = commands.run("facecov-eval", "demo", "--show-faces")
    assert (done.returncode, done.stdout) == (2, "")
    assert "needs --out" in done.stderr
