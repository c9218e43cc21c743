import os
from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pytest

from facecov.bench import fresh as memory
from facecov.bench import machine, scores, stages, timing
from facecov.bench.fresh import run_python
from facecov.bench.photos import generate_photos, sample_photos
from facecov.bench.timing import Workload, repeated
from facecov.errors import FacecovError, InputError
from facecov.faces.image import decode
from facecov.faces.quality import measures as measure
from facecov.faces.table import OK
from facecov.models.pack_io import load_pack
from support import portraits, scenes


@pytest.fixture
def clock(monkeypatch):
    """Time passes only where a test says so."""
    state = SimpleNamespace(now=0.0)

    def wait(seconds):
        state.now += seconds

    for module in (stages, timing):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: state.now))
    return wait


@pytest.fixture(scope="module")
def workload(default_weights):
    return Workload("default", "dominant", {"device": "cpu", "mirror": False})


def test_every_generated_photo_differs_and_has_a_face(workload, tmp_path):
    files = generate_photos(tmp_path)
    assert len({file.read_bytes() for file in files}) == len(files)
    assert workload.pipeline().embed(repeated(files, len(files)), workload.rule).acquired.all()


def test_folders_are_searched_for_visible_photos(tmp_path):
    for name in ("a.JPG", "deep/b.png", "notes.txt", "._a.JPG", ".thumbnails/c.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(sample_photos([tmp_path, tmp_path / "a.JPG"])) == [
        tmp_path / "a.JPG",
        tmp_path / "deep/b.png",
    ]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no photos were found"):
        sample_photos([tmp_path / "empty"])


def test_a_process_that_fails_gives_its_last_line():
    assert run_python("-c", "print(input() * 2)", given="ab") == "abab\n"
    with pytest.raises(FacecovError, match=r"failed: MemoryError: no room$"):
        run_python("-c", "raise MemoryError('no room')")


def test_a_stage_leaves_out_the_stages_that_it_calls(clock):
    watch = stages.Stopwatch()
    inner = watch.timed("inner", clock)
    middle = watch.timed("middle", lambda: (clock(10), inner(1), inner(2)))
    watch.timed("outer", lambda: (middle(), clock(100), middle(), inner(4)))()
    assert watch.seconds == {"inner": 10, "middle": 20, "outer": 100}


def test_each_part_of_the_pipeline_counts_for_its_own_stage(workload, clock, monkeypatch, tmp_path):
    def slowed(owner, name, seconds):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: (clock(seconds), work(*given, **more))[1])

    # A small face in a large JPEG, which is decoded once for the search and again for the crop.
    file = tmp_path / "scene.jpg"
    file.write_bytes(scenes.jpeg(scenes.in_corner(scenes.scaled(portraits.hopper(), 0.7))))
    worker = workload.pipeline().worker()
    slowed(decode, "_load", 1)
    slowed(type(worker.detector), "detect", 1)
    slowed(worker.embedders[0].session, "run", 7)
    slowed(measure, "texture", 3)
    found = {
        stage.name: stage.ms_per_photo / 1e3
        for stage in stages.stage_shares(0, worker, [file], workload.rule, 1)
    }
    assert (found["embed sface"], found["align"], found["search"]) == (7, 3, 0)
    assert found["decode"] >= 2
    assert found["detect"] >= 2


def test_latency_is_the_median_and_the_slowest_hundredth(clock):
    seconds = iter([9, *[1] * 197, 2, 2, 5])  # the first warms up
    verifier = SimpleNamespace(device="cpu", verify=lambda a, b: clock(next(seconds)))
    latency = timing.pair_latency(205, verifier, ["a.jpg"])
    assert (latency.pairs, latency.p50_ms, latency.p99_ms) == (200, 1000, 2000)


@pytest.mark.parametrize(
    ("device", "seconds", "sizes"),
    [("cpu", 40, [1, 4, 16, 64]), ("cpu", 2, [1, 4]), ("cuda", 99, [1, 4, 16, 64, 256])],
)
def test_throughput_stops_at_the_batch_that_would_overrun(clock, device, seconds, sizes):
    def stream(table, rule, batch_size):
        yield clock(len(table) / 8)

    rates = timing.throughput(
        seconds, SimpleNamespace(device=device, threads=2, stream=stream), ["a.jpg"], None
    )
    assert [(rate.batch_size, rate.photos_per_second) for rate in rates] == [(size, 8) for size in sizes]


def test_drift_agrees_with_numpy_over_the_faces_that_both_acquired():
    rng = np.random.default_rng(0)
    exact = rng.normal(size=(12, 128))
    exact, moved = (
        v / np.linalg.norm(v, axis=1, keepdims=True) for v in (exact, exact + rng.normal(0, 0.1, exact.shape))
    )
    table, reference = (
        replace(
            repeated(["a"], 12), statuses=np.full(12, OK, object), embeddings={"sface": np.float32(vectors)}
        )
        for vectors in (moved, exact)
    )
    table.statuses[0] = "no-face"
    drift = scores.drift(load_pack("default"), table, reference.take(slice(10)))
    exact, moved = exact[1:10], moved[1:10]
    gaps = np.abs(exact @ exact.T - moved @ moved.T)[np.triu_indices(9, 1)]
    expected = (36, gaps.mean(), np.quantile(gaps, 0.99), gaps.max(), (exact * moved).sum(axis=1).min())
    assert astuple(drift) == pytest.approx(expected, abs=1e-6)
    assert scores.drift(load_pack("default"), table, reference.take(slice(2))) is None


@pytest.mark.parametrize(
    ("answer", "mode"), [("NV Power Mode: MODE_15W\\n2", "MODE_15W"), ("NVPM ERROR", "unknown")]
)
def test_a_jetson_gives_its_name_and_power_mode(tmp_path, monkeypatch, answer, mode):
    (tmp_path / "nvpmodel").write_text(f'#!/bin/sh\n[ "$*" = -q ] && printf "{answer}"\n')
    (tmp_path / "nvpmodel").chmod(0o755)
    (tmp_path / "model").write_text("NVIDIA Jetson Orin Nano\0")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(machine, "_BOARD_NAME", tmp_path / "model")
    found = machine.describe_machine("cpu")
    assert (found.processor, found.power_mode, found.gpu) == ("NVIDIA Jetson Orin Nano", mode, None)


@pytest.mark.parametrize(("status", "expected"), [(0, 5000), (201, None)])
def test_free_gpu_memory_comes_from_the_driver(monkeypatch, status, expected):
    class Driver:
        def __getattr__(self, name):
            return lambda *arguments: 0

        def cuMemGetInfo_v2(self, free, total):
            free._obj.value, total._obj.value = 5 * 10**9, 8 * 10**9
            return status

    monkeypatch.setattr(memory.ctypes, "CDLL", lambda name: Driver())
    assert memory.gpu_free_mb() == expected
