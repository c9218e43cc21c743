import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from facecov.bench.photos import sample_photos
from facecov.bench.results import Memory
from facecov.bench.run import benchmark
from facecov.bench.text import as_text
from facecov.cli import bench
from facecov.errors import InputError
from facecov.models.int8 import MIN_CROPS, calibrate_int8
from facecov.models.pack_io import load_pack, save_pack
from facecov.runtime.devices import NO_GPU, gpu_fault
from support import commands, portraits, scenes
from support.crops import portrait_crops
from support.precision import AUTO

BRIEFLY = ("--seconds", "0.01", "--no-mirror")


def test_it_times_generated_photos_and_leaves_only_the_plot(default_weights, tmp_path):
    arguments = (*BRIEFLY, "--device", "cpu", "--json", "--plot", tmp_path / "speed.png")
    done = commands.run("facecov-bench", *arguments, env={"TMPDIR": tmp_path})
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    assert (result["device"], result["providers"], result["precision"]) == (
        "cpu",
        ["CPUExecutionProvider"],
        AUTO,
    )
    assert result["drift"] is None if AUTO == "float" else 0.99 < result["drift"]["least_cosine"] < 1
    assert (result["photos"]["generated"], result["photos"]["without_face"], result["mirror"]) == (
        True,
        0,
        False,
    )
    assert [stage["name"] for stage in result["stages"]] == [
        "decode",
        "search",
        "detect",
        "align",
        "embed sface",
    ]
    assert sum(stage["share"] for stage in result["stages"]) == pytest.approx(1)
    assert 50 < result["pair_memory"]["host_mb"] < 350
    assert result["pair_memory"]["gpu_mb"] is None
    assert [file.name for file in tmp_path.iterdir()] == ["speed.png"]
    assert np.asarray(Image.open(tmp_path / "speed.png")).std() > 10


def test_own_photos_and_an_int8_pack_give_the_drift_and_count_the_failures(default_weights, tmp_path):
    pack = load_pack("default")
    network = calibrate_int8(pack.networks[0], portrait_crops(MIN_CROPS), tmp_path)
    save_pack(replace(pack, name="small", networks=(network,)), tmp_path / "pack")
    # The failures go first in the sample's order, since a brief run stops at the second face.
    photos = [tmp_path / f"{number}.jpg" for number in range(4)]
    for photo, content in zip(
        sample_photos(photos),
        [
            b"text",
            scenes.jpeg(np.zeros((90, 90, 3), np.uint8)),
            scenes.jpeg(portraits.hopper()),
            scenes.jpeg(portraits.collins()),
        ],
        strict=True,
    ):
        photo.write_bytes(content)

    result = benchmark(photos, model=tmp_path / "pack", precision="int8", mirror=False, seconds=0.01)
    assert (result.drift.pairs, result.precision) == (1, "int8")
    assert 0 < result.drift.max < 0.1
    assert 0.97 < result.drift.least_cosine < 0.99999
    text = as_text(result)
    assert "Photos: 3 of yours; 1 without a usable face; 1 more left out as unreadable" in text
    assert f"{result.drift.max:.4f}" in text
    assert "GPU" not in text

    jetson = replace(result.machine, gpu="Orin", power_mode="MAXN")
    text = as_text(replace(result, machine=jetson, batch_memory=Memory(300, 1234)))
    assert all(words in text for words in ("Orin, power mode MAXN", "GPU MB", "1,234"))


def test_photos_without_any_face_are_refused(default_weights, tmp_path):
    (tmp_path / "blank.jpg").write_bytes(scenes.jpeg(np.zeros((90, 90, 3), np.uint8)))
    with pytest.raises(InputError, match=r"no photo has a usable face; .*blank\.jpg: no face"):
        benchmark([tmp_path], device="cpu", seconds=0.01)


def test_an_architecture_is_timed_on_random_weights(default_weights, monkeypatch):
    pytest.importorskip("torch")
    from facecov.training.random_pack import random_pack

    monkeypatch.setattr(bench, "_build_apart", lambda name, folder: random_pack(name, folder, width=0.05))
    done = CliRunner().invoke(bench.command, [*BRIEFLY, "--architecture", "cnn4"], catch_exceptions=False)
    assert "(cnn4, on random weights)" in done.stdout
    assert "embed cnn4" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--plot", "speed.txt"], "must end in .png"),
        (["--plot", "absent/speed.png"], "no folder absent"),
        ([".", "--plot", "face.png"], "is not a plot of facecov's"),
        (["--architecture", "cnn1", "--model", "five"], "leave out --model"),
    ],
)
def test_a_bad_request_is_refused_before_any_timing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "face.png").write_bytes(b"a photo")
    done = commands.run("facecov-bench", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.gpu
def test_on_cuda_it_gives_gpu_memory_and_the_drift_of_float16(default_weights):
    if gpu_fault("cuda") == NO_GPU:
        pytest.skip(NO_GPU)
    result = benchmark(device="cuda", seconds=5)
    assert result.providers == ("CUDAExecutionProvider",)
    assert result.batch_memory.gpu_mb > 0
    assert 0 < result.drift.max <= 0.01
