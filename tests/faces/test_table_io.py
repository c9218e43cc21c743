import json
import os
import shutil
from dataclasses import fields, replace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facecov import InputError, protocols
from facecov.faces import table_io
from facecov.faces.table_io import read_table, write_table
from facecov.models.signature import ModelSignature
from support.files import write


@pytest.fixture
def table(tmp_path):
    faces = protocols.demo(subjects=4).faces
    random = np.random.default_rng(0)
    return replace(
        faces,
        boxes=random.random((20, 4), np.float32),
        landmarks=random.random((20, 5, 2), np.float32),
        covariates=faces.covariates | {"status": faces.subjects, "性别": np.full(20, np.nan)},
        measured={"yaw": random.random(20)},
        signature=ModelSignature("d", ("network_a", "network_b"), ("x", "y"), mirror=True),
        root=tmp_path / "photos",
    )


@pytest.mark.parametrize("rows", [1, 20])
def test_a_table_comes_back_as_it_was_and_is_private(tmp_path, monkeypatch, table, rows):
    monkeypatch.setattr(table_io, "_GROUP_ROWS", 7)
    table = table.take(slice(rows))
    write_table(table, tmp_path / "t.parquet")
    back = read_table(tmp_path / "t.parquet")
    for column in fields(table):
        np.testing.assert_equal(getattr(back, column.name), getattr(table, column.name))
    assert (tmp_path / "t.parquet").stat().st_mode & 0o777 == 0o600


def test_photos_are_found_whether_the_table_moves_alone_or_with_them(tmp_path, monkeypatch):
    write(tmp_path / "old/photos/al/1.jpg", "")
    monkeypatch.chdir(tmp_path / "old")
    write_table(protocols.folder("photos").faces, "t.parquet")
    monkeypatch.chdir(tmp_path)
    shutil.copy("old/t.parquet", "alone.parquet")
    assert read_table("alone.parquet").file(0) == tmp_path / "old/photos/al/1.jpg"
    shutil.move("old", "new")
    assert read_table("new/t.parquet").file(0) == tmp_path / "new/photos/al/1.jpg"


def test_a_file_name_that_is_not_utf8_does_not_lose_the_table(tmp_path, table):
    table.paths[0] = os.fsdecode(b"caf\xe9.jpg")
    file = tmp_path / os.fsdecode(b"caf\xe9.parquet")
    write_table(table, file)
    assert read_table(file).paths[0].startswith("caf")


def test_damage_is_an_error_and_never_other_numbers(tmp_path, table):
    file = tmp_path / "t.parquet"
    write_table(table, file)
    data = file.read_bytes()
    at = data.index(table.embeddings["network_a"][3].tobytes()[:16])
    for damaged in (data[: len(data) // 2], data[:at] + b"\0\0" + data[at + 2 :], b"", b"path,subject\n"):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match=r"t\.parquet: the table is damaged"):
            read_table(file)


def test_a_wrong_count_in_a_page_header_is_an_error(tmp_path, table):
    file = tmp_path / "t.parquet"
    write_table(table, file)
    group = pq.read_metadata(file).row_group(0)
    columns = map(group.column, range(group.num_columns))
    scores = next(column for column in columns if column.path_in_schema == "detection_score")
    data = bytearray(file.read_bytes())
    count = data.index(bytes([0x15, 2 * len(table)]), scores.data_page_offset)  # in Thrift's compact form
    data[count + 1] -= 2
    file.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_table(file)


def test_arrow_holds_no_python_file_that_its_threads_could_free_at_exit(tmp_path, table):
    write_table(table, tmp_path / "t.parquet")
    with mock.patch.object(pq, "ParquetFile", wraps=pq.ParquetFile) as opened:
        read_table(tmp_path / "t.parquet")
    assert isinstance(opened.call_args.args[0], pa.OSFile)


def test_a_table_that_was_filtered_and_labelled_with_pyarrow_opens(tmp_path, table):
    file = tmp_path / "t.parquet"
    write_table(table, file)
    pq.write_table(pq.read_table(file).slice(5, 2).append_column("covariate.site", [["a", None]]), file)
    edited = read_table(file)
    assert list(edited.covariates["site"]) == ["a", ""]
    np.testing.assert_equal(edited.embeddings, table.take(slice(5, 7)).embeddings)


def test_a_newer_format_and_a_foreign_file_are_named(tmp_path):
    foreign = pa.table({"path": ["a"]})
    pq.write_table(foreign, tmp_path / "t.parquet")
    with pytest.raises(InputError, match="not a face table"):
        read_table(tmp_path / "t.parquet")
    pq.write_table(
        foreign.replace_schema_metadata({"facecov": json.dumps({"format": 3})}), tmp_path / "t.parquet"
    )
    with pytest.raises(InputError, match=r"format 3.*upgrade facecov"):
        read_table(tmp_path / "t.parquet")


def test_format_1_as_documented_opens(tmp_path):
    def vectors(*values):
        return pa.array([values], pa.list_(pa.float32(), len(values)))

    signature = {
        "detector": "d",
        "networks": ["n"],
        "network_digests": ["x"],
        "mirror": True,
        "precision": "float",
        "pipeline": 1,
    }
    header = {"format": 1, "identity": signature, "roots": [".", "/photos"]}
    columns = {
        "path": ["a.jpg"],
        "subject": ["a"],
        "status": ["ok"],
        "message": [""],
        "box": vectors(1, 2, 3, 4),
        "landmarks": vectors(*range(10)),
        "detection_score": pa.array([0.5], pa.float32()),
        "embedding.n": vectors(0, 1),
    }
    pq.write_table(pa.table(columns, metadata={"facecov": json.dumps(header)}), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert (table.embeddings["n"].tolist(), table.signature.networks) == ([[0, 1]], ("n",))
