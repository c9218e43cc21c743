import os
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facecov import InputError, protocols
from facecov.faces.table_io import write_table
from facecov.tables import frames
from support.files import write

FACES = """path,subject,detection_score,gender,yaw,camera,badge,height,glasses
a/1.jpg,007,0.9,Female,5,1,010,171.5,TRUE
a/é.jpg,007,,female,-3,3,020,n/a,false
b/1.jpg,7,0.5,NaN,,1.0,030,160,true
"""


def test_a_table_keeps_ids_as_text_and_tells_codes_from_numbers(tmp_path, caplog):
    faces = protocols.table(write(tmp_path / "in/faces.csv", FACES)).faces
    assert list(faces.subjects) == ["007", "007", "7"]
    assert faces.file(2) == tmp_path / "in/b/1.jpg"
    np.testing.assert_allclose(faces.detection_scores, [0.9, np.nan, 0.5])
    np.testing.assert_equal(
        {name: list(values) for name, values in faces.covariates.items()},
        {
            "gender": ["female", "female", ""],
            "yaw": [5, -3, np.nan],
            "camera": ["1", "3", "1"],
            "badge": ["010", "020", "030"],
            "height": [171.5, np.nan, 160],
            "glasses": ["true", "false", "true"],
        },
    )
    assert "'Female' and 'female'" in caplog.text


def test_a_number_column_with_a_stray_word_is_reported(tmp_path, caplog):
    faces = protocols.table(write(tmp_path / "f.csv", FACES.replace("n/a", "tall"))).faces
    assert list(faces.covariates["height"]) == ["171.5", "tall", "160"]
    assert "line 3: 'tall' is not a number" in caplog.text


@pytest.mark.parametrize("income", ["82,000.25", "82.000,25", "82\u00a0000", "1'082'000"])
def test_a_column_of_numbers_with_thousands_separators_is_reported(tmp_path, caplog, income):
    protocols.table(write(tmp_path / "f.csv", f"path;subject;income\na;a;{income}\n"))
    assert "line 2" in caplog.text
    assert "income is read as categories" in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("./a/1.jpg,8,,,,,,,", r"line 5: path './a/1.jpg' is also in .*line 2"),
        ("c.jpg,8,93,,,,,,", "line 5: detection_score '93' is not between 0 and 1"),
        ("c.jpg,8,,,left,,,,", "line 5: yaw 'left' is not a number"),
    ],
)
def test_bad_rows_are_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        protocols.table(write(tmp_path / "f.csv", FACES + row))


def test_a_users_own_parquet_table_reads_like_a_csv(tmp_path):
    columns = {
        "Path": ["a", "b"],
        "subject": [1, 2],
        "age": [31.5, None],
        "tags": [[1], []],
        "ok": [True, False],
    }
    pq.write_table(pa.table(columns), tmp_path / "mine.parquet")
    faces = protocols.open_faces(tmp_path / "mine.parquet")
    assert list(faces.subjects) == ["1", "2"]
    np.testing.assert_equal(faces.covariates, {"age": [31.5, np.nan], "ok": ["true", "false"]})
    pq.write_table(pa.table(columns | {"subject": [1, None]}), tmp_path / "mine.parquet")
    with pytest.raises(InputError, match="row 2: subject is empty"):
        protocols.open_faces(tmp_path / "mine.parquet")


def test_a_parquet_table_may_hold_photos_tensors_and_uuids(tmp_path):
    people = [uuid.UUID(int=2**127 + number) for number in range(2)]
    columns = {
        "path": ["a", "b"],
        "subject": pa.array([person.bytes for person in people], pa.binary(16)),
        "photo": [b"\xff\xd8", b"\xff\xd8"],
        "embedding": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((2, 4), np.float32)),
        "gender": [b"female", b"male"],
    }
    pq.write_table(pa.table(columns), tmp_path / "mine.parquet", row_group_size=1)
    faces = protocols.open_faces(tmp_path / "mine.parquet")
    assert list(faces.subjects) == list(map(str, people))
    np.testing.assert_equal(faces.covariates, {"gender": ["female", "male"]})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"path": ["a", "b"], "subject": [1, np.nan]}, "row 2: subject is empty"),
        ({"path": ["a" * 1000], "subject": [1]}, "path is larger than the limit"),
        ({"embedding": [[1.0]]}, "must have the columns path and subject"),
    ],
)
def test_bad_parquet_tables_are_refused(tmp_path, monkeypatch, columns, message):
    monkeypatch.setattr(frames, "MAX_COLUMN_BYTES", 1000)
    pq.write_table(pa.table(columns), tmp_path / "mine.parquet")
    with pytest.raises(InputError, match=rf"mine\.parquet.*{message}"):
        protocols.open_faces(tmp_path / "mine.parquet")


def test_a_stored_table_comes_with_its_embeddings(tmp_path):
    faces = protocols.demo(subjects=3).faces
    write_table(faces, tmp_path / "faces.parquet")
    np.testing.assert_equal(protocols.table(tmp_path / "faces.parquet").faces.embeddings, faces.embeddings)


def test_pairs_find_their_rows_however_the_path_is_spelled(tmp_path):
    pairs = write(tmp_path / "p.csv", "B,A,fold\n./b/1.jpg,a\\1.jpg,2\na/1.jpg,a/e\u0301.jpg,7\n")
    listed = protocols.table(write(tmp_path / "f.csv", FACES), pairs).pairs
    assert listed.fold_count == 2
    for _ in range(2):
        assert [[list(part) for part in block] for block in listed.blocks()] == [[[0, 1], [2, 0], [0, 1]]]


@pytest.mark.parametrize(
    ("row", "message"),
    [("a/1.jpg,c.jpg", "b 'c.jpg' is not a path of the face table"), ("a/1.jpg,a/1.jpg", "b .* itself")],
)
def test_bad_pairs_are_refused(tmp_path, row, message):
    pairs = write(tmp_path / "p.csv", f"a,b\na/1.jpg,b/1.jpg\n{row}\n")
    with pytest.raises(InputError, match=rf"p\.csv, line 3: {message}"):
        list(protocols.table(write(tmp_path / "f.csv", FACES), pairs).pairs.blocks())


def test_a_folder_gives_each_persons_photos_in_order(tmp_path, caplog):
    for name in [
        "bo/2.JPG",
        "bo/trip/1.heic",
        "al/1.png",
        "al/._1.png",
        "al/notes.txt",
        ".git/x.png",
        "x.jpg",
    ]:
        write(tmp_path / name, "")
    (tmp_path / "bo/trip/again").symlink_to(tmp_path / "bo")
    faces = protocols.folder(tmp_path).faces
    assert list(faces.paths) == ["al/1.png", "bo/2.JPG", "bo/trip/1.heic"]
    assert list(faces.subjects) == ["al", "bo", "bo"]
    assert "outside any person's subfolder" in caplog.text
    with pytest.raises(InputError, match="one subfolder for each person"):
        protocols.folder(tmp_path / "al")


def test_a_pipe_is_refused_without_waiting_for_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        protocols.table(tmp_path / "pipe")
