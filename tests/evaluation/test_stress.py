import csv
import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

import facecov
from facecov import InputError, protocols
from facecov.evaluation.stress import stress_test
from facecov.evaluation.stress.conditions import CONDITIONS
from facecov.evaluation.stress.sample import sample_pairs
from facecov.faces.pipeline import Pipeline
from facecov.models.card import ARCFACE_CROP
from facecov.models.pack_io import load_pack
from facecov.protocols.protocol import ListedPairs, Templates
from facecov.report.sections.stress import describe_curve
from support import commands, portraits
from support.audits import Page

BY_NAME = {condition.name: condition for condition in CONDITIONS}
THRESHOLD = 0.42
# The face is twice its crop's size, and lies on its side.
FROM_CROP = np.array([[0, -2, 270], [2, 0, 30], [0, 0, 1.0]])


def changed(name, pixels, grade):
    return np.asarray(BY_NAME[name].change(Image.fromarray(pixels), FROM_CROP, grade)).astype(int)


def in_photo(x, y):
    column, row, _ = (FROM_CROP @ (x, y, 1)).round().astype(int)
    return row, column


@pytest.mark.parametrize("name", [name for name in BY_NAME if name != "roll"])
def test_each_grade_changes_the_photo_more_than_the_last(name):
    pixels = portraits.collins()[:300, 100:400].copy()
    changes = [np.abs(changed(name, pixels, grade) - pixels).mean() for grade in BY_NAME[name].grades]
    assert changes[0] > 0
    assert (np.diff(changes) > 0).all()


@pytest.mark.parametrize(
    ("name", "hidden"),
    [("covered forehead", [5]), ("covered eyes", [0, 1]), ("covered nose and mouth", [2, 3, 4])],
)
def test_a_cover_hides_its_own_part_of_the_face(name, hidden):
    covered = changed(name, np.zeros((300, 300, 3), np.uint8), 100)
    places = [*ARCFACE_CROP.template, (56, 25)]
    assert [number for number, place in enumerate(places) if covered[in_photo(*place)].any()] == hidden


def test_roll_turns_clockwise_about_the_face():
    pixels = np.zeros((300, 300, 3), np.uint8)
    row, column = in_photo(56, 56)
    pixels[row - 43 : row - 37, column - 3 : column + 3] = 255
    assert changed("roll", pixels, 90)[row, column + 40, 0] == 255


def test_a_stop_doubles_the_light():
    gray = changed("overexposure", np.full((4, 4, 3), 100, np.uint8), 1)
    assert (gray / 100) ** 2.2 == pytest.approx(2, abs=0.02)


def test_the_sample_is_seeded_genuine_and_spread_over_subjects():
    protocol = protocols.demo(20)
    faces = replace(protocol.faces, statuses=np.where(np.arange(100) % 5, "ok", "no-face").astype(object))
    a, b = sample_pairs(protocol, faces, 30, seed=1)
    assert (faces.subjects[a] == faces.subjects[b]).all()
    assert (a != b).all()
    assert faces.acquired[[*a, *b]].all()
    assert sorted(Counter(faces.subjects[a]).values()) == [1] * 10 + [2] * 10
    assert np.array_equal(sample_pairs(protocol, faces, 30, seed=1), (a, b))
    assert not np.array_equal(sample_pairs(protocol, faces, 30, seed=2), (a, b))


def test_listed_pairs_of_templates_give_a_face_of_each():
    demo = protocols.demo(2)
    templates = Templates(np.array([0, 0, 1, 1, 1, 2, 2, 2, 3, 3]), np.arange(10), 4)
    protocol = replace(demo, templates=templates, pairs=ListedPairs.of([0, 0, 3], [1, 2, 2]))
    assert set(zip(*sample_pairs(protocol, demo.faces, 9, 0), strict=True)) == {(0, 2), (8, 5)}
    with pytest.raises(InputError, match="needs a genuine pair"):
        sample_pairs(replace(protocol, pairs=ListedPairs.of([0], [2])), demo.faces, 9, 0)


@pytest.fixture
def people(tmp_path, default_weights):
    """Two people. Hopper's photos are large, so that the stress test reduces them."""
    for name, pixels, scale in (("collins", portraits.collins(), 1), ("hopper", portraits.hopper(), 2)):
        (tmp_path / "people" / name).mkdir(parents=True)
        image = ImageOps.scale(Image.fromarray(pixels), scale)
        image.save(tmp_path / "people" / name / "1.jpg")
        ImageOps.mirror(image).save(tmp_path / "people" / name / "2.jpg")
    return tmp_path / "people"


def test_errors_follow_the_grade(people):
    protocol, pipeline = protocols.folder(people), Pipeline(load_pack("default"))
    results = facecov.evaluate(protocol, threshold=THRESHOLD)
    conditions = [
        replace(BY_NAME["blur"], grades=(0.5, 15)),
        replace(BY_NAME["underexposure"], grades=(-40,)),
    ]
    blur, black = stress_test(protocol, results, pipeline, conditions=conditions).curves
    assert [point.fnmr for point in blur.points] == [0, 0, 1]
    assert (blur.points[0].false_matches, blur.points[0].impostor_acquired) == (0, 2)
    assert (black.points[1].failed_to_acquire, black.points[1].fnmr, black.points[1].fmr) == (1, 1, None)

    with pytest.raises(InputError, match="the pack that made"):
        stress_test(protocol, results, Pipeline(load_pack("default"), mirror=False))
    for photo in (people / "hopper").iterdir():
        photo.unlink()
    with pytest.raises(InputError, match=r"hopper.*missing"):
        stress_test(protocol, results, pipeline)


def test_strangers_who_share_the_flaw_are_counted_with_and_without_the_guard(people):
    protocol, pipeline = protocols.folder(people), Pipeline(load_pack("default"))
    results = facecov.evaluate(protocol, threshold=0.2)
    (curve,) = stress_test(protocol, results, pipeline, conditions=[BY_NAME["shake"]]).curves
    clean, *_, shaken = ((p.shared_pairs, p.shared_over_threshold, p.shared_matches) for p in curve.points)
    assert (clean, shaken) == ((1, 0, 0), (1, 1, 0))
    assert "1 of 1 pairs of strangers reach the threshold" in describe_curve(curve)


def test_a_rise_is_stated_only_where_enough_people_show_it(people):
    for copy in range(8):
        shutil.copytree(people / "collins", people / f"copy {copy}")
    protocol, pipeline = protocols.folder(people), Pipeline(load_pack("default"))
    results = facecov.evaluate(protocol, threshold=THRESHOLD)
    conditions = [replace(BY_NAME["underexposure"], grades=(-1, -40))]
    for pairs, words in (
        (2, "too few to tell that rise from chance"),
        (10, "first rises beyond chance at -40"),
    ):
        (curve,) = stress_test(protocol, results, pipeline, pairs=pairs, conditions=conditions).curves
        assert words in describe_curve(curve)


def test_the_command_reports_every_condition(people, tmp_path):
    out = tmp_path / "out"
    done = commands.run("facecov-eval", "folder", people, "--threshold", THRESHOLD, "--stress", "--out", out)
    assert done.returncode == 0, done.stderr
    stress = json.loads((out / "report.json").read_text())["stress"]
    assert (stress["genuine"], stress["seed"], stress["threshold"]) == (2, 0, THRESHOLD)
    with (out / "stress.csv").open(encoding="utf-8-sig") as file:
        assert Counter(row["condition"] for row in csv.DictReader(file)) == {
            name: len(condition.grades) + 1 for name, condition in BY_NAME.items()
        }
    page = Page(out / "report.html").text
    assert all(f"FNMR with {name}" in page and f"- {name}: " in done.stdout for name in BY_NAME)


def test_without_photos_the_command_refuses_at_once(people, tmp_path):
    (tmp_path / "mine.npy").touch()
    done = commands.run("facecov-eval", "folder", people, "--embeddings", tmp_path / "mine.npy", "--stress")
    assert (done.returncode, done.stdout) == (2, "")
    assert "needs photos" in done.stderr
