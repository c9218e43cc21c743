"""`facecov-verify --pairs` and the table reader split a line alike."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from facecov.tables.text_table import TextTable
from facecov.verifier.pair_lines import verify_lines


class EchoVerifier:
    def verify_many(self, pairs):
        return (SimpleNamespace(to_json=lambda pair=pair: {"pair": pair}) for pair in pairs)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("first", ["a.jpg", "Jo Doe.jpg", "a|b,c;d.jpg"])
def test_both_read_the_same_pair(tmp_path, monkeypatch, delimiter, first):
    monkeypatch.chdir(tmp_path)
    for name in (first, "b.jpg"):
        (tmp_path / name).touch()
    lines = f'"{first}"{delimiter} b.jpg\n{delimiter}\n'
    (tmp_path / "bare.csv").write_text(lines)
    (tmp_path / "table.csv").write_text(f"a{delimiter}b\n{lines}")

    rows = TextTable.with_header(tmp_path / "table.csv", ("a", "b")).read()
    from_table = list(zip(rows.text("a").to_pylist(), rows.text("b").to_pylist(), strict=True))
    assert (
        [answer["pair"] for answer in verify_lines(EchoVerifier(), "bare.csv")]
        == from_table
        == [(first, "b.jpg")]
    )


def test_verifying_lines_does_not_load_pyarrow():
    code = "import sys, facecov.verifier.pair_lines; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
