import pytest

pytest.importorskip("torch")

import errno
import json
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from click.testing import CliRunner
from PIL import Image

from facecov.cli.train import command
from facecov.cli.train import command as train_command
from facecov.errors import FacecovError, InputError
from facecov.faces.table_io import read_table, write_table
from facecov.protocols import open_faces
from facecov.training import trainer
from facecov.training.checkpoint import CHECKPOINT, load_checkpoint
from facecov.training.exportable import from_checkpoint
from facecov.training.recipe import Design, Recipe
from facecov.training.run import train
from facecov.training.validation import split_people
from support import commands, portraits

RECIPE = Recipe(Design("cnn4", 32, 0.1), epochs=2, batch_size=16)
OPTIONS = [
    "--architecture",
    "cnn4",
    "--size",
    "32",
    "--width",
    "0.1",
    "--batch-size",
    "16",
    "--device",
    "cpu",
]


def run(data, out, recipe=RECIPE, **keywords):
    return train(data, out, recipe, **{"holdout": 0.3, "device": "cpu", "threads": 1} | keywords)


def same_tensors(one, other):
    first, second = load_checkpoint(one).tensors, load_checkpoint(other).tensors
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


@pytest.fixture(scope="module")
def finished(people_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    run(people_file, out)
    return out


def test_training_helps_on_people_that_it_never_saw(people_file, tmp_path):
    history = run(people_file, tmp_path, Recipe(Design("iresnet18", 32, 0.1), epochs=10, batch_size=16))
    assert [epoch.epoch for epoch in history] == list(range(11))
    assert history[0].auc < 0.75
    assert history[-1].auc > 0.9
    assert history[-1].loss < history[1].loss / 2
    unseen = open_faces(tmp_path / "validation.csv")
    assert len(set(unseen.subjects)) == 7
    assert len(load_checkpoint(tmp_path).tensors["model.identity.classifier.bias"]) == 24 - 7
    assert len((tmp_path / "history.csv").read_text().splitlines()) == 12


def test_a_run_stopped_within_an_epoch_resumes_to_the_same_bits(
    people_file, finished, tmp_path, monkeypatch, caplog
):
    save = trainer.save_checkpoint

    def save_and_stop(checkpoint):
        save(checkpoint)
        if checkpoint.progress.step == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(trainer, "save_checkpoint", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            run(people_file, tmp_path)
    from_checkpoint(tmp_path, "early")
    assert "only 1 of its 2 epochs" in caplog.text
    assert run(people_file, tmp_path) == load_checkpoint(finished).progress.history
    assert same_tensors(tmp_path, finished)


def test_worker_processes_are_not_forked_and_give_the_same_bits(people_file, finished, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_CORES_PER_CPU_LOADER", 1)
    monkeypatch.delattr("os.fork")
    run(people_file, tmp_path)
    assert same_tensors(tmp_path, finished)


def test_a_run_can_be_extended_but_not_changed(people_file, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "run")
    with pytest.raises(InputError, match="batch size 16, not 8"):
        run(people_file, out, replace(RECIPE, batch_size=8))
    with pytest.raises(InputError, match="other faces or labels"):
        run(people_file, out, holdout=0.5)
    assert same_tensors(out, finished)
    assert [epoch.epoch for epoch in run(people_file, out, replace(RECIPE, epochs=3))] == [0, 1, 2, 3]


def test_a_full_disk_leaves_the_last_checkpoint(people_file, finished, tmp_path, monkeypatch):
    def full(file, content):
        file.write_text("half")
        raise OSError(errno.ENOSPC, "full")

    out = shutil.copytree(finished, tmp_path / "run")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match=CHECKPOINT):
        run(people_file, out, replace(RECIPE, epochs=3))
    assert same_tensors(out, finished)


def test_divergence_stops_the_run_and_saves_nothing(people_file, tmp_path):
    with pytest.raises(FacecovError, match="diverged"):
        run(people_file, tmp_path, replace(RECIPE, learning_rate=1e30))
    assert not (tmp_path / CHECKPOINT).exists()


@pytest.mark.parametrize("name", ["history.csv", "validation.csv", CHECKPOINT])
def test_a_users_own_file_is_never_replaced(people_file, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        run(people_file, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_damaged_and_newer_checkpoints_are_named(finished, tmp_path):
    file = tmp_path / CHECKPOINT
    file.write_bytes((finished / CHECKPOINT).read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        load_checkpoint(file)
    safetensors.torch.save_file({"weight": torch.zeros(1)}, file, {"facecov": json.dumps({"format": 2})})
    with pytest.raises(InputError, match="upgrade"):
        load_checkpoint(file)


def test_validation_people_are_never_trained_on(people, caplog):
    split = split_people(people, 0.1, validation=people.take(slice(0, 8)))
    assert set(split.training.subjects) == set(people.subjects) - {"p0", "p1"}
    assert "2 subjects are also in the validation set" in caplog.text
    with pytest.raises(InputError, match="training needs 2 people"):
        split_people(people.take(slice(0, 12)), 0.1)
    with pytest.raises(InputError, match="--holdout 0"):
        split_people(people.take(slice(0, None, 4)), 0.1)


def test_the_command_trains_on_a_folder_of_photos(default_weights, tmp_path, caplog):
    for person in (portraits.collins, portraits.hopper):
        folder = tmp_path / "people" / person.__name__
        folder.mkdir(parents=True)
        Image.fromarray(person()).save(folder / "1.jpg")
        Image.fromarray(person()[:, ::-1]).save(folder / "2.jpg")
    (folder / "broken.jpg").write_text("no photo")
    arguments = [str(tmp_path / "people"), "--out", str(tmp_path / "run"), "--epochs", "1", "--holdout", "0"]
    result = CliRunner().invoke(command, [*arguments, *OPTIONS, "--threads", "1"], catch_exceptions=False)
    assert result.stdout.splitlines()[1].startswith("epoch   1  loss")
    assert "1 of 5 photos have no face" in caplog.text
    stored = read_table(tmp_path / "run" / "landmarks.parquet")
    assert np.isfinite(stored.landmarks).all(axis=(1, 2)).sum() == 4
    assert not stored.embeddings


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_torchrun_trains_with_two_processes(people, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    write_table(people, tmp_path / "faces.parquet")
    launch = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port, "-m", "facecov"]
    training = ["train", tmp_path / "faces.parquet", "--out", tmp_path / "run", "--epochs", 3, *OPTIONS]
    done = commands.run("torchrun", *launch, *training, "--threads", 2, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["0", "1", "2", "3"], (
        "one process reports"
    )
    history = load_checkpoint(tmp_path / "run").progress.history
    assert history[3].loss < history[1].loss


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")
def test_mixed_precision_trains_on_cuda(people_file, tmp_path):
    recipe = Recipe(Design("iresnet18", 32, 0.1), epochs=10, batch_size=16)
    mixed, full = (run(people_file, tmp_path / device, recipe, device=device) for device in ("cuda", "cpu"))
    assert mixed[-1].loss == pytest.approx(full[-1].loss, rel=0.3)
    assert mixed[-1].auc > mixed[0].auc + 0.2


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_is_never_silently_the_cpu(people_file, tmp_path):
    with pytest.raises(FacecovError, match="no CUDA device"):
        run(people_file, tmp_path, device="cuda")


def test_the_command_passes_aligned_on(tmp_path, monkeypatch):
    rules = []
    monkeypatch.setattr("facecov.training.run.train", lambda *_, face, **__: rules.append(face))
    for flags in ([], ["--aligned"], ["--no-aligned"]):
        train_command.main([str(tmp_path), "--out", str(tmp_path / "run"), *flags], standalone_mode=False)
    assert [rule.aligned for rule in rules] == [None, True, False]
