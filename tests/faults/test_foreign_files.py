"""`--out` and `--plot` replace only what facecov wrote."""

import os

import pytest
from matplotlib.figure import Figure

from facecov.errors import InputError
from facecov.report.plot_file import new_plot
from support.commands import run
from support.files import write


def save_plot(path, inches):
    with new_plot(path, inches):
        pass


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("verify a.png b.png --plot OUT/holiday.png", "holiday.png"),
        ("eval scores scores.csv --out OUT", "report.html"),
        ("embed people --model small --out OUT/sales.parquet", "sales.parquet"),
        ("curate labelled.csv --out OUT", "kept.csv"),
        ("models pack sface --out OUT", "pack.toml"),
        ("models add small/blue.onnx --photos people --out OUT/pyproject.toml", "pyproject.toml"),
    ],
)
def test_the_users_file_is_named_and_kept(data, tmp_path, command, name):
    file = write(tmp_path / name, "the user's")
    done = run("facecov", *(word.replace("OUT", str(tmp_path)) for word in command.split()), cwd=data)
    assert (done.returncode, done.stdout) == (2, "")
    assert str(file) in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the user's"]


@pytest.mark.parametrize("name", ["plot.png", "plot.SVG", "plot.pdf"])
def test_a_plot_replaces_only_its_own_kind(tmp_path, name):
    path = tmp_path / name
    path.touch()
    save_plot(path, (1, 1))
    first = path.read_bytes()
    save_plot(path, (2, 1))
    assert path.read_bytes() != first
    Figure().savefig(path)
    with pytest.raises(InputError, match="not a plot of facecov's"):
        save_plot(path, (1, 1))


def test_a_named_pipe_is_neither_replaced_nor_waited_for(data, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    for command in ("verify a.png b.png --plot", "embed people --model small --out"):
        assert run("facecov", *command.split(), pipe, cwd=data).returncode == 2
        assert pipe.is_fifo()
