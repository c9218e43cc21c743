"""kill -9 at any point, and Ctrl-C."""

import os
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from facecov import Verifier
from facecov._util.files import atomic_path, sha256_of
from facecov._util.threads import map_in_order
from facecov.evaluation.roc.blocks import run_jobs
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.embedding import embed_table
from facecov.faces.table_io import read_table
from facecov.models.card_io import load_card
from facecov.models.pack_io import load_pack, save_pack
from facecov.models.weights import obtain_weights
from facecov.protocols import open_faces
from facecov.report.folder import report_folder
from support import weights
from support.commands import command_line, run
from support.confinement import cpu_capped_at
from support.crash_states import crash_states


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


def test_a_download(hub, monkeypatch):
    hub.cache.mkdir()
    states = crash_states(hub.cache, "models", "fetch", "yunet", env=hub.env)
    assert any(list(state.glob("weights/.*.part")) for state in states)
    for state in states:
        for name, value in (hub.env | {"FACECOV_CACHE": str(state)}).items():
            monkeypatch.setenv(name, value)
        assert sha256_of(obtain_weights(load_card("yunet"))) == weights.SHA256[weights.DETECTOR]
        assert not [draft for draft in state.glob("weights/.*.part") if draft.stat().st_size]


def test_graph_preparation(data, tmp_path, monkeypatch):
    def score():
        return Verifier(model=data / "small", threshold=0.5, device="cpu").verify(*photos).score

    photos = data / "a.png", data / "b.png"
    monkeypatch.setenv("FACECOV_CACHE", str(cache := tmp_path / "cache"))
    expected = score()
    (embedder,) = cache.glob(f"graphs/{load_card(data / 'small/blue.toml').sha256[:12]}*/checksums.json")
    shutil.rmtree(embedder.parent)
    options = "--model", data / "small", "--threshold", 0.5, "--threads", 1, "--device", "cpu"
    states = crash_states(cache, "verify", *photos, *options)
    assert any(list(state.glob("graphs/*/.*.part")) for state in states)
    for state in states:
        monkeypatch.setenv("FACECOV_CACHE", str(state))
        assert score() == expected, state


def test_a_killed_download_keeps_nobody_waiting(hub):
    hub.stalls = True
    with subprocess.Popen(
        command_line("facecov", "models", "fetch", "yunet"), env=os.environ | hub.env
    ) as first:
        hub.started.wait(timeout=120)
        first.kill()
    hub.stalls = False
    assert not list(hub.cache.rglob("*.onnx"))
    assert run("facecov", "models", "fetch", "yunet", env=hub.env).returncode == 0
    assert len(hub.asked) == 2


def test_embedding(data, tmp_path):
    (out := tmp_path / "out").mkdir()
    states = crash_states(
        out, "embed", data / "people", "--model", data / "small", "--out", out / "f.parquet"
    )
    whole, pipeline = read_table(out / "f.parquet"), Pipeline(load_pack(data / "small"))
    assert len(states) > 5
    for state in states:
        assert visible(state) in ({}, visible(out)), state
        embed_table(pipeline, open_faces(data / "people"), FaceRule(), state / "f.parquet")
        np.testing.assert_equal(read_table(state / "f.parquet").embeddings, whole.embeddings)
        assert [file.name for file in state.rglob("*") if file.stat().st_size] == ["f.parquet"], (
            "faces were left"
        )


def test_fitting_over_an_older_pack(data, tmp_path):
    out = tmp_path / "pack"
    save_pack(old := load_pack("default"), out)
    states = crash_states(out, "fit", data / "faces.parquet", "--out", out, "--thresholds-only")
    new = load_pack(out)
    found = {(pack.calibrations == new.calibrations, pack.keyed_subjects) for pack in map(load_pack, states)}
    assert found <= {(False, old.keyed_subjects), (True, new.keyed_subjects)}
    assert len(states) > 5
    for state in states:
        save_pack(new, state)
        assert visible(state) == visible(out), state


def test_a_report_over_an_older_one(data, tmp_path):
    def publish(folder):
        with report_folder(folder) as staging:
            for name in ("report.json", "slices.csv", "stress.csv"):
                (staging / name).write_text("older")

    publish(out := tmp_path / "report")
    (out / "notes.txt").write_text("the user's")
    old = visible(out)
    states = crash_states(out, "eval", "scores", data / "scores.csv", "--out", out)
    assert any(not (state / "report.json").exists() for state in states)
    for state in states:
        if (state / "report.json").exists():
            assert visible(state) in (old, visible(out)), state
        publish(state)
        assert visible(state) == old, state
        assert not list(state.glob(".facecov-staging-*"))


def test_the_draft_of_a_living_writer_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "slow") as draft:
        draft.write_text("slow")
        shutil.copy(draft, tmp_path / ".facecov-killed.part")
        with atomic_path(tmp_path / "quick"):
            pass
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"slow": "slow", "quick": ""}


INTERRUPTED_IN_A_KERNEL = """
import os, signal, threading
from facecov import _core, cli

kernel, once = _core.score.cosine_tile, threading.Lock()

def interrupted(*arguments):
    if once.acquire(blocking=False):
        threading.Timer(0, os.kill, (os.getpid(), signal.SIGINT)).start()
    kernel(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)
_core.score.cosine_tile = interrupted
cli.eval_main()
"""


def test_ctrl_c_ends_twenty_billion_pairs_at_once(tmp_path):
    faces = 200_000
    np.save(tmp_path / "e.npy", np.random.default_rng(0).normal(size=(faces, 16)).astype(np.float32))
    (tmp_path / "f.csv").write_text("path,subject\n" + "".join(f"{row},{row // 9}\n" for row in range(faces)))
    arguments = ["table", "f.csv", "--embeddings", "e.npy", "--out", "report", "--threads", "2"]
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_IN_A_KERNEL, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=cpu_capped_at(20),
    )
    assert (done.returncode, done.stdout, done.stderr) == (2, "", "Error: interrupted\n")
    assert not (tmp_path / "report").exists()


def as_jobs(work, items):
    run_jobs((lambda item=item: work(item) for item in items), SimpleNamespace(add=id), threads=3)


def as_a_map(work, items):
    list(map_in_order(work, items, threads=3))


@pytest.mark.parametrize("spread", [as_jobs, as_a_map])
def test_ctrl_c_while_a_thread_starts_stops_that_thread(spread, monkeypatch):
    start, started, taken = threading.Thread.start, [], []

    def interrupted(thread):
        start(thread)
        started.append(thread)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    def items():
        for item in range(1000):
            taken.append(item)
            yield item

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    caught = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        spread(lambda _: caught.wait(timeout=1), items())
    caught.set()
    for thread in started:
        thread.join(timeout=60)
    assert not any(thread.is_alive() for thread in started)
    assert len(taken) < 20


def test_the_thread_that_ctrl_c_reaches_holds_no_table_that_others_wait_for():
    workers, together = set(), threading.Barrier(3, timeout=60)

    def work(_):
        together.wait()
        workers.add(threading.current_thread())

    as_jobs(work, range(3))
    assert len(workers) == 3
    assert threading.main_thread() not in workers
