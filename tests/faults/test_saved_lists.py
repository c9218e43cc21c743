"""The lines of `--pairs`, as editors and spreadsheets save them."""

import shutil

import pytest

from facecov import Verifier
from facecov.verifier.pair_lines import verify_lines


@pytest.mark.parametrize(
    "line",
    [
        '"Doe, Jo.png",b;é.png\n',
        '\ufeff"Doe, Jo.png", "b;é.png" ,,\r\n,,,\r\n',
        'Doe, Jo.png;"b;é.png"\r',
        "Doe, Jo.png\tb;é.png",
    ],
)
def test_a_name_may_hold_another_delimiter(data, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    names = [shutil.copy(data / "a.png", name) for name in ("Doe, Jo.png", "b;é.png")]
    (tmp_path / "pairs.csv").write_bytes(line.encode())
    (result,) = verify_lines(Verifier(model=data / "small", threshold=0.5), "pairs.csv")
    assert result["decision"] == "match"
    assert [face["path"] for face in result["faces"]] == names
