import numpy as np
import pytest
from PIL import Image

import facecov
from facecov.faces.table_io import read_table
from support import commands, portraits


@pytest.fixture
def people(tmp_path):
    for name, pixels in {"collins": portraits.collins(), "höpper": portraits.hopper()}.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "people" / name / "1.jpg")
        Image.fromarray(pixels[:, ::-1]).rotate(10).save(tmp_path / "people" / name / "2.jpg")
    (tmp_path / "people/collins/broken.jpg").write_bytes(b"no photo")
    return tmp_path / "people"


def test_a_bad_photo_becomes_a_row_and_the_table_evaluates_without_photos(tmp_path, people, default_weights):
    done = commands.run("facecov", "embed", people, "--out", tmp_path / "f.parquet")
    assert done.returncode == 0, done.stderr
    assert "4 of 5 faces embedded (1 unreadable)" in done.stdout
    assert "collins/broken.jpg" in done.stderr
    table = read_table(tmp_path / "f.parquet")
    vectors = table.embeddings["sface"][table.acquired]
    np.testing.assert_equal(vectors @ vectors.T > 0.6, np.kron(np.eye(2), np.ones((2, 2))) == 1)

    people.rename(tmp_path / "elsewhere")
    done = commands.run("facecov-eval", "table", tmp_path / "f.parquet", "--threshold", 0.6)
    assert done.returncode == 0, done.stderr
    assert "4 genuine and 6 impostor pairs" in done.stdout
    assert "1 of 5 faces were not acquired" in done.stdout
    assert "2/4" in done.stdout


def test_one_photo_is_enrolled_only_if_it_gives_a_face(tmp_path, people, default_weights):
    out = tmp_path / "face.parquet"
    assert commands.run("facecov", "embed", people / "collins/1.jpg", "--out", out).returncode == 0
    done = commands.run("facecov", "embed", people / "collins/broken.jpg", "--out", out)
    assert done.returncode == 2
    assert "no photo gave a face" in done.stderr
    assert list(read_table(out).statuses) == ["ok"]


def test_enrolling_does_not_replace_a_table_of_many_faces(tmp_path, people, default_weights):
    out = tmp_path / "faces.parquet"
    assert commands.run("facecov", "embed", people, "--out", out).returncode == 0
    done = commands.run("facecov", "embed", people / "collins/1.jpg", "--out", out)
    assert (done.returncode, len(read_table(out))) == (2, 5)
    assert "is not an enrolled face" in done.stderr

    done = commands.run("facecov-eval", "table", out, "--face", "center")
    assert done.returncode == 0
    assert "--face does not change" in done.stderr
    assert facecov.evaluate(facecov.protocols.table(out)).run.face_policy is None


def test_embedding_a_face_table_keeps_its_faces_until_the_photo_or_the_choice_changes(
    tmp_path, people, default_weights
):
    def embed(data, *options):
        done = commands.run("facecov", "embed", data, "--out", out, *options)
        assert done.returncode == 0, done.stderr
        return read_table(out).embeddings["sface"][:2]  # of the group photo, and of Collins alone

    def draw_group(collins_x, hopper_x):
        group = Image.new("RGB", (1500, 700))
        group.paste(Image.fromarray(portraits.collins()).resize((200, 200)), (collins_x, 280))
        group.paste(Image.fromarray(portraits.hopper()).resize((480, 560)), (hopper_x, 50))
        group.save(people / "collins/0.jpg")

    def shows_collins(vectors):
        return vectors[0] @ vectors[1] > 0.6

    out = tmp_path / "f.parquet"
    draw_group(650, 0)
    largest = embed(people)
    assert not shows_collins(largest)
    np.testing.assert_equal(embed(out), largest)
    assert shows_collins(embed(out, "--face", "center"))
    assert shows_collins(embed(out))
    draw_group(100, 1000)
    assert embed(out)[0] @ largest[0] > 0.6


def test_a_command_does_not_wait_for_pandas(tmp_path, people, default_weights):
    pytest.importorskip("pandas")
    out = tmp_path / "f.parquet"
    done = commands.run("facecov", "embed", people, "--out", out, env={"PYTHONPROFILEIMPORTTIME": 1})
    assert done.returncode == 0, done.stderr
    assert "pyarrow.parquet" in done.stderr
    assert "pandas.core" not in done.stderr
