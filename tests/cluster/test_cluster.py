import json
import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("distributed")

import facecov
from facecov import FacecovError, InputError, protocols
from facecov.cluster import client as client_module
from facecov.cluster import connect
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import cluster as cluster_pipeline
from facecov.faces.pipeline.cluster import ClusterPipeline, open_pipeline
from facecov.faces.store.embedding import embed_table
from facecov.faces.table import FaceTable
from facecov.faces.table_io import read_table
from facecov.models.pack_io import load_pack
from support import clusters, commands, portraits
from support.clusters import (
    first_sight,
    kill_a_worker_at,
    local_cluster,
    patched_worker,
    paused_after_a_shard,
)


@pytest.fixture(scope="module")
def two_workers(default_weights, tmp_path_factory):
    with local_cluster(2, tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2, timeout=120)  # an earlier test may have killed one
    return two_workers


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos") / "people"
    for name, pixels in {"collins": portraits.collins(), "höpper": portraits.hopper()}.items():
        (root / name).mkdir(parents=True)
        for degrees in range(0, 18, 3):
            Image.fromarray(pixels).reduce(2).rotate(degrees).save(root / name / f"{degrees}.jpg")
    (root / "collins/broken.jpg").write_bytes(b"no photo")
    (root / "collins/cut.jpg").write_bytes((root / "collins/0.jpg").read_bytes()[:2000])
    return root


@pytest.fixture(scope="module")
def local_table(people, default_weights):
    return embed(people, None)


def embed(people, address, store=None):
    with connect(address) as cluster:
        pipeline = open_pipeline(load_pack("default"), cluster, device="cpu")
        return embed_table(pipeline, protocols.open_faces(people), FaceRule(), store)


def assert_same_table(found, expected):
    # Only a stored table has fingerprints, and it lacks what is transient.
    of_the_file = {"root": None, "fingerprints": None, "transient": None}
    np.testing.assert_equal(vars(replace(found, **of_the_file)), vars(replace(expected, **of_the_file)))


def test_the_commands_give_the_table_and_the_report_of_a_local_run(tmp_path, people, local_table, address):
    common = "people", "--device", "cpu"  # a relative path, which the workers could not follow
    out = "--out", tmp_path / "f.parquet"
    done = commands.run("facecov", "embed", *common, *out, "--scheduler", address, cwd=people.parent)
    assert done.returncode == 0, done.stderr
    assert "12 of 14 faces embedded (2 unreadable)" in done.stdout
    assert_same_table(read_table(tmp_path / "f.parquet"), local_table)

    options = "--no-default-slices", "--out", tmp_path / "report", "--scheduler", address
    done = commands.run("facecov-eval", "folder", *common, *options, cwd=people.parent)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "report/report.json").read_text())
    local = facecov.evaluate(protocols.folder(people), default_slices=False, device="cpu").to_json()
    assert {key: report[key] for key in local} == json.loads(json.dumps(local))


def test_embedding_survives_a_killed_worker(people, local_table, client, address):
    killed = kill_a_worker_at(client, shard=2)
    assert_same_table(embed(people, address), local_table)
    assert killed not in client.nthreads()


def test_all_pairs_give_the_local_results_also_with_a_killed_worker(client, address):
    rng = np.random.default_rng(0)
    subjects = rng.integers(150, size=1700)
    vectors = rng.normal(size=(150, 16))[subjects] + rng.normal(size=(1700, 16))
    vectors[5] = 0
    names, cameras = subjects.astype(str).astype(object), rng.choice(["a", "b"], 1700).astype(object)
    faces = FaceTable.pending([f"{row}.jpg" for row in range(1700)], names, covariates={"camera": cameras})
    protocol = protocols.Protocol("pairs", faces, protocols.AllPairs(), None, FaceRule())
    evaluate = partial(facecov.evaluate, protocol, embeddings=[vectors], by=["camera"], worst=3)

    local = evaluate()
    killed = kill_a_worker_at(client, shard=3)
    found = evaluate(scheduler=address)
    assert killed not in client.nthreads()
    assert found.to_json() == local.to_json()
    assert found.worst == local.worst


def test_a_shared_value_outlives_the_worker_that_held_it(client, address):
    with connect(address) as cluster:
        shared = cluster.share(np.arange(3_000_000, dtype=np.int32))  # several pieces
        shared.result()
        (holder,) = shared.client.who_has([shared])[shared.key]
        killed = kill_a_worker_at(client, shard=1, worker=holder)
        results = dict(cluster.run([np.max] * 4, shared))
    assert killed not in client.nthreads()
    assert results == dict.fromkeys(range(4), 2_999_999)


def test_few_shards_are_in_flight_and_each_worker_gets_a_shared_value_once(client, address):
    handed_out = []

    def shards():
        for number in range(20):
            handed_out.append(number)
            yield first_sight

    with connect(address) as cluster:
        seen = set()
        for done, (_, sight) in enumerate(cluster.run(shards(), cluster.share({}))):
            assert len(handed_out) - done <= 4
            seen.add(sight)
    assert len(handed_out) == 20
    assert len(seen) == 2


def test_shards_leave_a_worker_that_pauses_for_lack_of_memory(client, address):
    with paused_after_a_shard(client, [min(client.nthreads())]), connect(address) as cluster:
        results = sorted(cluster.run(partial(abs, -number) for number in range(8)))
    assert results == [(number, number) for number in range(8)]


def test_a_cluster_that_stays_paused_is_an_error(monkeypatch, client, address):
    monkeypatch.setattr(client_module, "PATIENCE_SECONDS", 2)
    with (
        paused_after_a_shard(client, list(client.nthreads())),
        connect(address) as cluster,
        pytest.raises(FacecovError, match="had no workers with free memory for 2 s"),
    ):
        list(cluster.run([int] * 8))


def test_a_stopped_run_resumes_and_models_are_opened_once(
    tmp_path, caplog, people, local_table, client, address
):
    class Stopped(ClusterPipeline):
        def stream(self, table, rule):
            yield next(super().stream(table, rule))
            raise KeyboardInterrupt

    client.run(lambda: cluster_pipeline._opened.cache_clear())
    store, faces = tmp_path / "f.parquet", protocols.open_faces(people)
    with connect(address) as cluster, pytest.raises(KeyboardInterrupt):
        embed_table(Stopped(load_pack("default"), cluster, device="cpu"), faces, FaceRule(), store)
    with caplog.at_level("INFO", "facecov"):
        assert_same_table(embed(people, address, store), local_table)
    assert "Embedding 12 of 14 faces" in caplog.text
    opened = client.run(lambda: cluster_pipeline._opened.cache_info().misses)
    assert list(opened.values()) == [1, 1]


@pytest.mark.parametrize(
    ("target", "value", "message"),
    [
        ("pathlib.Path.is_file", clusters.no_photo_is_a_file, "cannot be read there"),
        ("facecov.faces.pipeline.cluster.sha256_of", str, "is not the file that this machine sees"),
        ("facecov.faces.pipeline.read_photo", clusters.failing_disk, "opens here, but not on a worker"),
        (
            "facecov.models.pack.ModelSignature",
            clusters.LATER_SIGNATURE,
            "would embed with pipeline version 99",
        ),
        ("facecov.__version__", "0.0.1", "it has facecov 0.0.1"),
        ("pkgutil.resolve_name", clusters.not_installed, "facecov is not installed there"),
    ],
)
def test_a_worker_that_differs_is_an_error(tmp_path, people, client, address, target, value, message):
    with patched_worker(client, target, value), pytest.raises(FacecovError, match=message):
        embed(people, address, tmp_path / "f.parquet")
    assert not (tmp_path / "f.parquet").exists()


def test_a_worker_s_copy_that_differs_only_at_its_end_is_an_error(tmp_path, default_weights):
    class WithAnotherCopy:
        threads = 1

        def run(self, shards):
            (shard,) = shards
            photo.write_bytes(photo.read_bytes()[:-3] + b"\1\2\3")
            yield 0, shard()

    photo = tmp_path / "hopper/0.bmp"
    photo.parent.mkdir()
    Image.fromarray(portraits.hopper()).save(photo)
    pipeline = ClusterPipeline(load_pack("default"), WithAnotherCopy(), device="cpu")
    with pytest.raises(FacecovError, match="is not the file that this machine sees"):
        list(pipeline.stream(protocols.open_faces(tmp_path), FaceRule()))


def test_each_shard_checks_the_version_again(client, address):
    with (
        connect(address) as cluster,
        patched_worker(client, "facecov.__version__", "0.0.1") as worker,
        pytest.raises(FacecovError, match=f"worker {worker}: it has facecov 0.0.1"),
    ):
        list(cluster.run([int] * 4))


def test_a_cluster_without_workers_is_an_error(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(client_module, "PATIENCE_SECONDS", 2)
    with local_cluster(0, tmp_path) as client, connect(client.scheduler.address) as cluster:
        assert "has no workers" in caplog.text
        with pytest.raises(FacecovError, match="had no workers for 2 s"):
            list(cluster.run([int]))


def test_a_scheduler_that_goes_away_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(client_module, "CONNECT_SECONDS", 2)
    with ExitStack() as running:
        client = running.enter_context(local_cluster(0, tmp_path))
        with connect(client.scheduler.address) as cluster:
            running.close()
            with pytest.raises(FacecovError, match="was lost"):
                list(cluster.run([int]))


@pytest.mark.parametrize("listening", [False, True])
def test_a_port_without_a_scheduler_is_an_error(monkeypatch, listening):
    monkeypatch.setattr(client_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(FacecovError, match=f"no Dask scheduler answered at {address}"), connect(address):
            pass


@pytest.mark.parametrize("address", ["", "nothing://127.0.0.1:0", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="address"), connect(address):
        pass


def test_dask_is_needed_only_with_a_scheduler(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "facecov.cluster.client")
    evaluate = partial(facecov.evaluate, protocols.demo(subjects=20), default_slices=False)
    assert evaluate().overall.genuine > 0
    with pytest.raises(FacecovError, match="needs Dask"):
        evaluate(scheduler="nothing://")
