import csv
import gzip
import io
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecov import InputError
from facecov.tables import text_file, text_table
from facecov.tables.text_table import TextTable

CLEAN = "path,subject,face_yaw\na/1.jpg,007,12.5\nb/1.jpg,José,-3\n"
UNTIDY = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CLEAN,
    "no final line end": CLEAN.rstrip(),
    "blank rows": CLEAN.replace("\nb/", "\n\n  \n,,\nb/") + ",,\n\n",
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace("12.5", "12,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",007", ', "007"'),
    "quotes after several spaces": CLEAN.replace(",007", ',   "007"'),
    "indented quotes": CLEAN.replace("b/1.jpg", ' "b/1.jpg"'),
    "title": "Exported faces\nsep=,\n\n" + CLEAN,
    "headings as words": CLEAN.replace("path,subject,face_yaw", "Path ,SUBJECT,Face Yaw"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "unnamed index": ",path,subject,face_yaw\n0,a/1.jpg,007,12.5\n1,b/1.jpg,José,-3\n",
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "exponent": CLEAN.replace("12.5", "1.25E+01"),
}


def read(path):
    rows = TextTable.with_header(path, ("path", "subject")).read()
    codes, subjects = rows.ids("subject")
    return rows.filled("path").to_pylist(), list(subjects[codes]), list(rows.numbers("face_yaw"))


@pytest.mark.parametrize("text", UNTIDY.values(), ids=UNTIDY)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv") == (["a/1.jpg", "b/1.jpg"], ["007", "José"], [12.5, -3])


def test_a_compressed_file_is_read_and_a_cut_one_refused(tmp_path):
    file = tmp_path / "t.csv.gz"
    file.write_bytes(gzip.compress(CLEAN.encode()))
    assert read(file)[2] == [12.5, -3]
    file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(InputError, match="damaged"):
        read(file)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"path,subject,face_yaw\n", "no rows"),
        (b"file,person\n", "line 1: .* path and subject; it has 'file, person'"),
        (b"path,subject,Subject\n", "two columns are named 'subject'"),
        (CLEAN.encode("latin-1"), "line 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ((CLEAN + "\nc.jpg,c\n").encode(), "line 5: expected 3 cells, found 2"),
        ((CLEAN + "c.jpg,c,1,5\n").encode(), "line 4: expected 3 cells, found 4"),
        ((CLEAN + ",,\nTotal,,9.5\n").encode(), "line 5: subject is empty"),
        (CLEAN.replace("12.5", '"12.5').encode(), "line 2: a quote"),
        (CLEAN.replace("-3", "#DIV/0!").encode(), "line 3: face_yaw '#DIV/0!' is not a number"),
        (CLEAN.replace("-3", "inf").encode(), "line 3: face_yaw 'inf' is not finite"),
        (CLEAN.replace("12.5", '"12,5"').encode(), "line 2: .* decimal comma or a thousands comma"),
        (CLEAN.replace(",", ";").replace("12.5", "1,234").encode(), "line 2: .* thousands comma"),
        (CLEAN.replace("007", '"two\nlines"').replace("-3", "x").encode(), "line 4: face_yaw 'x'"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_an_unclosed_quote_does_not_swallow_the_later_rows(tmp_path, end):
    (tmp_path / "t.csv").write_bytes(end.join(["path,subject", 'a.jpg,"al', "b.jpg,bo"]).encode())
    with pytest.raises(InputError, match="line 2: a quote"):
        TextTable.with_header(tmp_path / "t.csv", ("path",)).read()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="csv refuses a NUL")
@pytest.mark.parametrize("shift", range(8))
def test_a_nul_does_not_hide_the_line_end_after_it(tmp_path, shift):
    usual = f"{'a' * 30}\n" * 40_000  # Arrow scans by words only after a first batch of long cells
    (tmp_path / "t.txt").write_text(f"{usual}{'b' * (16 + shift)}\0\n{usual[:310]}")
    assert len(TextTable.headerless(tmp_path / "t.txt", ("name",)).read()) == 40_011


cells = st.text('ab ,;"\né', max_size=6).map(lambda text: f"x{text}x")


@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=30), st.sampled_from(",;\t"), st.integers(1, 64)
)
def test_streaming_in_pieces_of_any_size_gives_back_what_was_written(tmp_path_factory, rows, delimiter, size):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b"), *rows])
    file = tmp_path_factory.getbasetemp() / "pieces.csv"
    file.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_table, "_CHUNK_BYTES", size)
        pieces = TextTable.with_header(file, ("a", "b")).stream(
            lambda piece: zip(piece.text("a").to_pylist(), piece.text("b").to_pylist(), strict=True), {}
        )
        assert [row for piece in pieces for row in piece] == rows


def test_an_error_in_a_late_piece_has_the_line_of_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text_table, "_CHUNK_BYTES", 100)
    lines = [f"{number}\r\n\r\n" for number in np.arange(500)]
    lines[321] = "many\r\n\r\n"
    (tmp_path / "t.txt").write_bytes("".join(lines).encode())
    with pytest.raises(InputError, match="line 643: n 'many'"):
        list(TextTable.headerless(tmp_path / "t.txt", ("n",)).stream(lambda rows: rows.numbers("n"), {}))


def test_a_file_beyond_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.write(CLEAN.encode() * 2000)
        file.truncate(text_file.MAX_WHOLE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path / "t.csv")
