"""Each command on a hostile machine: no network, nothing writable, a full disk, closed streams."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from facecov.faces.table_io import write_table
from support import confinement, patterns
from support.commands import command_line, run

pytestmark = pytest.mark.skipif(not confinement.SUPPORTED, reason="needs Linux on x86-64 or aarch64")

SMALL = "--model small --device cpu"
COMMANDS = [
    f"verify a.png b.png {SMALL} --threshold 0",
    f"verify --pairs pairs.csv {SMALL} --threshold 0",
    f"eval folder people {SMALL} --out OUT/report --show-faces",
    f"embed people {SMALL} --out OUT/faces.parquet",
    "fit faces.parquet --out OUT/pack --thresholds-only",
    "curate labelled.csv --rule paper --gender-column male --out OUT/curated",
    f"bench {SMALL} --seconds 0.01 a.png b.png",
    "models list",
    "models fetch default",
    "models add small/blue.onnx --channels bgr --mean 0 0 0 --std 1 1 1 --out OUT/card.toml",
    "models pack sface --out OUT/pack",
    "doctor",
]
# The first form of each command.
FIRST = {command.split()[0]: command for command in reversed(COMMANDS)}
VERIFY = FIRST["verify"]


def arguments(command, out):
    return [word.replace("OUT", str(out)) for word in command.split()]


def locked_down():
    confinement.obey_permissions()
    confinement.forbid_network()


@pytest.fixture(scope="module")
def read_only(data, tmp_path_factory):
    """Keywords for `run`: the data, the home and a warm cache, none of them writable."""
    folder = shutil.copytree(data, tmp_path_factory.mktemp("read-only") / "data")
    env = {"HOME": folder, "XDG_CACHE_HOME": "", "XDG_CONFIG_HOME": "", "FACECOV_CACHE": ""}
    assert run("facecov", *VERIFY.split(), cwd=folder, env=env).returncode == 0
    confinement.make_read_only(folder)
    return {"cwd": folder, "env": env, "preexec_fn": locked_down}


def test_the_confinement_is_real(read_only):
    def python(code):
        return subprocess.run([sys.executable, "-c", code], cwd=read_only["cwd"], preexec_fn=locked_down)

    assert python("import socket; socket.socket()").returncode == -signal.SIGSYS
    assert python("open('new', 'w')").returncode == 1
    assert python("open('a.png')").returncode == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_needs_the_network_or_writes_beyond_its_output(read_only, command, tmp_path):
    done = run("facecov", *arguments(command, tmp_path), **read_only)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", [*FIRST.values(), "eval folder people --list-faces"])
def test_a_closed_pipe_ends_every_command_quietly(data, command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        line = command_line("facecov", *arguments(command, tmp_path))
        done = subprocess.run(line, cwd=data, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "")
    assert any(tmp_path.iterdir()) == ("OUT" in command)


@pytest.mark.parametrize(
    ("command", "redirection", "status"),
    [
        (VERIFY, ">/dev/full", 2),
        (VERIFY, "<&- >&- 2>&-", 0),
        ("verify a.png", "2>/dev/full", 2),  # 1 would say "no match"
        (FIRST["embed"], "2>&-", 0),
    ],
)
def test_a_full_or_missing_stream_never_changes_a_verdict(data, tmp_path, command, redirection, status):
    line = command_line("facecov", *arguments(command, tmp_path))
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *line], cwd=data, capture_output=True)
    assert done.returncode == status
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "eval scores scores.csv --out OUT/report",
        f"embed people {SMALL} --out OUT/faces.parquet",
        "models pack sface --weights --out OUT/pack",
    ],
)
def test_a_full_disk_is_named_and_leaves_no_part_of_a_file(data, command, tmp_path):
    done = run("facecov", *arguments(command, tmp_path), cwd=data, **confinement.disk_full_at(2000))
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"Error: {tmp_path}/")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "command",
    [
        "eval folder people --out out",
        "fit people --out out",
    ],
)
def test_a_read_only_output_is_refused_before_any_work(read_only, command):
    no_models = read_only | {"env": read_only["env"] | {"FACECOV_MODELS": ""}}
    done = run("facecov", *command.split(), **no_models)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("is read-only\n")


def test_training_needs_no_network_and_no_home(read_only, tmp_path):
    pytest.importorskip("torch")
    write_table(patterns.located_people(tmp_path, people=8, photos_each=2), tmp_path / "faces.parquet")
    command = "train OUT/faces.parquet --out OUT/run --architecture cnn4 --size 32 --width 0.05 --epochs 1"
    done = run("facecov", *arguments(f"{command} --batch-size 8 --holdout 0", tmp_path), **read_only)
    assert done.returncode == 0, done.stderr
