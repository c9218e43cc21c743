"""The cache saves time, and whatever happens to it, never changes a result."""

import os
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from facecov.errors import InputError
from facecov.models.card_io import save_card
from facecov.runtime import cpu
from facecov.runtime.session import open_session
from support import graphs
from support.graphs import assert_same, images, spec_of, stock

PROCESS = """
import sys, numpy
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
outputs = open_model(load_card(sys.argv[1]), device="cpu").run(numpy.full((1, 16, 16, 3), 9, "uint8"))
print(outputs["y"].tobytes().hex(), *sorted({"onnx", "requests", "tqdm"} & set(sys.modules)))
"""


class Model:
    """Counts how often its file is asked for."""

    def __init__(self, path, seed=0):
        self.file, self.reads = graphs.embedder(path, seed), 0
        self.spec = spec_of(path)

    def source(self):
        self.reads += 1
        return self.file

    def check(self):
        outputs = open_session(self.spec, self.source, device="cpu").run(images(2))
        assert_same(outputs, stock(self.file, images(2), self.spec.normalisation))

    def start_process(self, **keywords):
        card = self.file.with_suffix(".toml")
        save_card(graphs.card_of(self.file), card)
        command = [sys.executable, "-c", PROCESS, card]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **keywords
        )


@pytest.fixture
def model(tmp_path, cache):
    return Model(tmp_path / "net.onnx")


def entry_of(cache, model):
    return next(path for path in cache.glob(f"graphs/{model.spec.sha256[:12]}*") if path.is_dir())


def test_a_warm_cache_neither_reads_the_source_nor_writes(model, cache):
    model.check()
    for path in cache.rglob("*"):
        os.utime(path, (0, 0))
    model.check()
    assert model.reads == 1
    assert {path.stat().st_mtime for path in cache.rglob("*")} == {0}


def test_other_settings_or_another_processor_get_their_own_entry(model, monkeypatch):
    model.check()
    model.spec = replace(model.spec, normalisation=replace(model.spec.normalisation, channels="rgb"))
    model.check()
    monkeypatch.setattr(cpu, "_processor", lambda: "sse2")
    model.check()
    assert model.reads == 3


DAMAGE = {
    "flipped bit": lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
    "truncated": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "zeroed": lambda content: bytes(len(content)),
    "deleted": None,
}


@pytest.mark.parametrize("name", ["graph.onnx", "weights.bin", "checksums.json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_detected_and_mended(model, cache, name, damage):
    model.check()
    file = entry_of(cache, model) / name
    content = file.read_bytes()
    file.unlink()
    if DAMAGE[damage]:
        file.write_bytes(DAMAGE[damage](content))
    model.check()
    model.check()
    assert model.reads == 2


def test_another_models_entry_does_not_pass_as_this_ones(model, cache, tmp_path):
    other = Model(tmp_path / "other.onnx", seed=1)
    model.check()
    other.check()
    shutil.copytree(entry_of(cache, other), entry_of(cache, model), dirs_exist_ok=True)
    model.check()
    assert model.reads == 2


def test_a_source_with_another_hash_never_enters_the_cache(model, cache):
    graphs.embedder(model.file, seed=1)
    with pytest.raises(InputError, match="does not have the SHA-256"):
        model.check()
    assert not any(path.is_dir() for path in cache.glob("graphs/*"))


def test_a_cache_that_cannot_be_written_works_and_warns_once(model, cache, caplog):
    cache.touch()  # permissions would not stop root
    model.check()
    model.check()
    assert ["FACECOV_CACHE" in record.message for record in caplog.records] == [True]


def test_a_full_disk_gives_the_same_result_and_leaves_no_entry(model, cache, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would leave it truncated
    limited = model.start_process(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    )
    result, warning = limited.communicate()
    assert "cannot write to the cache" in warning
    assert not any(path.is_dir() for path in cache.glob("graphs/*"))
    outputs = open_session(model.spec, model.source, device="cpu").run(images(1) * 0 + 9)
    assert result.split()[0] == outputs["y"].tobytes().hex()


def test_of_eight_processes_on_a_cold_cache_one_prepares_and_the_rest_import_nothing_heavy(model):
    processes = [model.start_process() for _ in range(8)]
    results, errors = zip(*(process.communicate() for process in processes), strict=True)
    assert set(errors) == {""}
    assert len({result.split()[0] for result in results}) == 1
    assert sorted(result.split()[1:] for result in results) == [[]] * 7 + [["onnx"]]
