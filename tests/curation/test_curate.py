import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from facecov.cli.curate import command
from facecov.errors import InputError
from facecov.faces import gender
from facecov.faces.table import OK, FaceTable
from facecov.models.card import ARCFACE_CROP
from facecov.models.card_io import load_card
from facecov.protocols import open_faces
from facecov.protocols.face_lists import write_face_csv
from support import commands, portraits


def curate(*arguments):
    return CliRunner().invoke(command, [*map(str, arguments), "--threads", "1"], catch_exceptions=False)


def evidence(out):
    with (out / "subjects.csv").open(newline="", encoding="utf-8-sig") as file:
        return {row["subject"]: row for row in csv.DictReader(file)}


@pytest.fixture
def listed(tmp_path):
    """A table without photos. 007 is mixed, and =7 has one misread face."""
    lines = [f"a{row}.jpg,007,{0.9 if row < 6 else 0.1},Köln" for row in range(9)]
    lines += [f"b{row}.jpg,=7,{0.9 if row else 0.1}," for row in range(9)]
    (tmp_path / "faces.csv").write_text("\n".join(["path,subject,P Male,place", *lines]), encoding="utf-8")
    return tmp_path / "faces.csv"


def test_the_command_splits_a_table_into_two_that_read_back(listed, tmp_path):
    done = commands.run("facecov", "curate", listed, "--gender-column", "P Male", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "judging by gender alone" in done.stderr
    assert "1 subjects (50.0%), 9 faces" in done.stdout
    kept, removed = (open_faces(tmp_path / "out" / name) for name in ("kept.csv", "removed.csv"))
    assert (set(kept.subjects), set(removed.subjects)) == ({"=7"}, {"007"})
    assert removed.file(0) == tmp_path / "a0.jpg"
    assert removed.covariates["p_male"].tolist() == [0.9] * 6 + [0.1] * 3
    assert set(removed.covariates["place"]) == {"Köln"}
    rows = evidence(tmp_path / "out")
    assert rows["007"]["suspect_photos"] == "a6.jpg | a7.jpg | a8.jpg"
    assert rows["'=7"]["reason"] == "could be classifier errors"


def test_a_second_run_replaces_the_first(listed, tmp_path):
    for rule, decision in (("default", "kept"), ("paper", "removed")):
        curate(listed, "--gender-column", "p_male", "--rule", rule, "--out", tmp_path / "out")
        assert evidence(tmp_path / "out")["'=7"]["decision"] == decision


def test_neither_the_input_nor_an_edited_table_is_replaced(listed, tmp_path):
    options = ["--gender-column", "p_male", "--out", tmp_path / "out"]
    curate(listed, *options)
    with pytest.raises(InputError, match="its own curation"):
        curate(tmp_path / "out" / "kept.csv", *options)
    (tmp_path / "out" / "kept.csv").write_text("mine")
    with pytest.raises(InputError, match=r"kept\.csv"):
        curate(listed, *options)
    assert (tmp_path / "out" / "kept.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "cells", [("Male", "female", ""), ("1", "0", ""), ("M", "F", "unknown"), ("0.8", "0.2", "0.5")]
)
def test_a_column_holds_labels_or_probabilities(cells, tmp_path):
    lines = [f"{row}.jpg,x,{cell}" for row, cell in enumerate([cells[0], *cells])]
    (tmp_path / "faces.csv").write_text("\n".join(["path,subject,gender", *lines]))
    curate(tmp_path / "faces.csv", "--gender-column", "gender", "--rule", "paper", "--out", tmp_path / "out")
    assert [evidence(tmp_path / "out")["x"][name] for name in ("male", "female", "undecided")] == [
        "2",
        "1",
        "1",
    ]


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("p", "93.5", r"p of a\.jpg is '93\.5'"),
        ("p", "2", "is '2'"),
        ("p", "boy", "is 'boy'"),
        ("q", "1", "no column 'q'"),
        ("p", "", "no face has"),
    ],
)
def test_a_bad_column_is_named(column, cell, message, tmp_path):
    (tmp_path / "faces.csv").write_text(f"path,subject,p\na.jpg,x,{cell}\n")
    with pytest.raises(InputError, match=message):
        curate(tmp_path / "faces.csv", "--gender-column", column, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_embeddings_tell_another_person_from_a_misread_face(default_weights, tmp_path):
    lines = ["path,subject,p"]
    for subject, people in {"mixed": "hhc", "misread": "ccc", "clean": "hh"}.items():
        for row, person in enumerate(people):
            pixels = portraits.hopper() if person == "h" else portraits.collins()
            Image.fromarray((pixels * (1 - row / 10)).astype(np.uint8)).save(tmp_path / f"{subject}{row}.jpg")
            lines.append(f"{subject}{row}.jpg,{subject},{0.9 if row == 2 else 0.1}")
    (tmp_path / "faces.csv").write_text("\n".join([*lines, "gone.jpg,clean,"]))
    curate(tmp_path / "faces.csv", "--gender-column", "p", "--out", tmp_path / "out")
    assert {subject: row["reason"] for subject, row in evidence(tmp_path / "out").items()} == {
        "mixed": "minority differs in embedding",
        "misread": "minority resembles the majority",
        "clean": "no minority",
    }
    assert len(open_faces(tmp_path / "out" / "kept.csv")) == 6


def test_a_photo_deleted_since_it_was_located_counts_for_neither_gender(tmp_path, caplog):
    Image.new("RGB", (112, 112)).save(tmp_path / "here.png")
    landmarks = np.array([ARCFACE_CROP.template] * 2, np.float32)
    table = FaceTable.pending(
        ["gone.png", "here.png"], ["a", "a"], statuses=np.array([OK, OK]), landmarks=landmarks, root=tmp_path
    )
    undecided = SimpleNamespace(run=lambda views: {"classes": np.ones((len(views), 2))})
    found = gender.from_model(table, load_card("gender"), undecided, mirror=True, threads=1)
    np.testing.assert_array_equal(found, [np.nan, 0.5])
    assert "gone.png" in caplog.text


def test_the_gender_model_is_matched_by_hash_and_finds_a_real_mix(shared, default_weights, tmp_path):
    people = {
        "mixed": {"Tony_Blair": 6, "Laura_Bush": 3},
        "man": {"Colin_Powell": 6},
        "woman": {"Jennifer_Aniston": 6},
    }
    for subject, sources in people.items():
        (tmp_path / "people" / subject).mkdir(parents=True)
        for person, count in sources.items():
            for photo in sorted((shared / "data/lfw" / person).iterdir())[:count]:
                shutil.copy(photo, tmp_path / "people" / subject)
    before = {photo: photo.read_bytes() for photo in tmp_path.rglob("*.jpg")}
    curate(
        tmp_path / "people",
        "--models",
        shared / "models/gender",
        "--face",
        "center",
        "--out",
        tmp_path / "out",
    )
    rows = evidence(tmp_path / "out")
    assert {subject: row["decision"] for subject, row in rows.items()} == {
        "man": "kept",
        "mixed": "removed",
        "woman": "kept",
    }
    assert int(rows["man"]["male"]) >= 5 <= int(rows["woman"]["female"])
    assert before == {photo: photo.read_bytes() for photo in tmp_path.rglob("*.jpg")}


def test_a_face_list_is_safe_in_excel_and_reads_back_unchanged(tmp_path):
    texts = ["Zoë 2×", "=1+1", "'=1+1", "@ann", "-1", "'t Hooft"]
    cells = np.array(texts, object)
    table = FaceTable.pending([f"{row}.jpg" for row in range(6)], cells, covariates={"=note": cells})
    write_face_csv(table, range(6), tmp_path / "kept.csv")
    lines = (tmp_path / "kept.csv").read_text("utf-8").splitlines()
    assert lines[0] == "\ufeffpath,subject,'=note"
    assert [row[1] for row in csv.reader(lines[1:])] == ["Zoë 2×", "'=1+1", "''=1+1", "'@ann", *texts[4:]]
    found = open_faces(tmp_path / "kept.csv")
    assert list(found.subjects) == list(found.covariates["=note"]) == texts
