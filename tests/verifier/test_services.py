"""What a server does with a Verifier: it forks, pickles, shares it between requests and logs its errors."""

import base64
import json
import pickle
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from facecov import FacecovError, InputError, Verifier, protocols
from facecov.errors import PhotoError
from facecov.faces.pipeline import batch
from facecov.runtime.base import Session, Signature
from facecov.verifier import EnrolledFace
from support import confinement
from support.commands import run

FORKING = """
import os, shutil, signal, sys, facecov
verifier = facecov.Verifier(device="cpu", threads=int(sys.argv[1]))
expected = verifier.verify("id.jpg", "other.jpg")
for child in ("idle", "verifies", "drops it", "has lost the cache"):
    if child == "has lost the cache":
        shutil.rmtree(os.environ["FACECOV_CACHE"])
    if os.fork() == 0:
        signal.alarm(30)
        if child == "drops it":
            del verifier
        elif child != "idle":
            assert verifier.verify("id.jpg", "other.jpg") == expected
        if child == "verifies":
            assert list(verifier.verify_many([("id.jpg", "other.jpg")])) == [expected]
        sys.exit()
    assert os.wait()[1] == 0, child
assert verifier.verify("id.jpg", "other.jpg") == expected
"""


@pytest.fixture(scope="module")
def verifier(photos):
    return Verifier(device="cpu", threads=2)


@pytest.mark.parametrize("threads", [3, 8])
def test_a_forked_child_verifies_and_exits(photos, threads, tmp_path, monkeypatch):
    monkeypatch.setenv("FACECOV_CACHE", str(tmp_path))
    subprocess.run([sys.executable, "-c", FORKING, str(threads)], cwd=photos, check=True)


def test_a_forked_child_is_told_that_it_cannot_use_the_gpu():
    class OnGpu(Session):
        def _run(self, images):
            return []

    session = OnGpu("cuda", Signature("image", [None, 1, 1, 3], []))
    session.after_fork()
    with pytest.raises(FacecovError, match="in each worker"):
        session.run(np.zeros((1, 1, 1, 3), np.uint8))


def test_a_thread_may_verify_after_the_main_one_has_ended(photos):
    script = """
import threading, facecov
verifier = facecov.Verifier(device="cpu", threads=2)
def serve():
    threading.main_thread().join()
    print(verifier.verify("id.jpg", "other.jpg").decision)
threading.Thread(target=serve).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=photos, text=True) == "no-match\n"


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_errors_results_and_faces_pickle(verifier, photos):
    with pytest.raises(PhotoError) as caught:
        verifier.embed(photos / "wall.jpg")
    for error in (caught.value, InputError("bad"), FacecovError("worse")):
        copy = copied(error)
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
    face = verifier.embed(photos / "id.jpg")
    result = verifier.verify(face, photos / "other.jpg")
    assert copied(result) == result == verifier.verify(copied(face), photos / "other.jpg")


@pytest.mark.parametrize("settings", [{"fmr": 1e-3, "mirror": False}, {"threshold": 0.2, "face": "largest"}])
def test_a_verifier_pickles_by_its_settings(photos, settings):
    verifier, pair = Verifier(device="cpu", **settings), (photos / "id.jpg", photos / "two.jpg")
    assert copied(verifier).verify(*pair) == verifier.verify(*pair)
    assert len(pickle.dumps(verifier)) < 100_000


def test_callers_share_the_verifiers_own_threads(verifier, photos, monkeypatch):
    process, workers = batch.BatchWorker.process, set()

    def watched(*arguments):
        workers.add(threading.current_thread())
        return process(*arguments)

    monkeypatch.setattr(batch.BatchWorker, "process", watched)
    pair = (photos / "id.jpg", photos / "wall.jpg")
    with ThreadPoolExecutor(6) as callers:
        calls = [callers.submit(verifier.verify, *pair) for _ in range(4)]
        calls += [callers.submit(lambda: next(verifier.verify_many([pair]))) for _ in range(2)]
    assert {call.result().reason for call in calls} == {"no-face"}
    assert len(workers) <= 2


@pytest.mark.skipif(not confinement.SUPPORTED, reason="needs Linux on x86-64 or aarch64")
def test_a_photo_that_exhausts_memory_costs_only_its_line(photos, tmp_path):
    Image.new("1", (14000, 14000)).save(tmp_path / "huge.png", compress_level=1)
    good = "id.jpg,other.jpg\n"
    done = run(
        *("facecov-verify", "--pairs", "-", "--threads", 2, "--device", "cpu"),
        input=f"{good}id.jpg,{tmp_path / 'huge.png'}\n{good * 3}",
        cwd=photos,
        env={"OPENBLAS_NUM_THREADS": 1},
        preexec_fn=confinement.memory_capped_at(500 << 20),
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["reason"] for answer in answers] == [None, "too-large", None, None, None], done.stderr
    assert [face["status"] for face in answers[1]["faces"]] == ["ok", "too-large"]


def test_a_photo_whose_memory_another_took_is_tried_again(verifier, photos, monkeypatch):
    process, faults = batch.BatchWorker.process, [MemoryError()]

    def once_short(*arguments):
        if faults:
            raise faults.pop()
        return process(*arguments)

    monkeypatch.setattr(batch.BatchWorker, "process", once_short)
    assert next(verifier.verify_many([(photos / "id.jpg", photos / "other.jpg")])).decision == "no-match"


PHOTO = b"\xff\xd8\xff\xe0" + np.random.default_rng(0).bytes(6000)
BASE64 = base64.b64encode(PHOTO).decode()
AS_TEXT = {
    "base64": BASE64,
    "short": BASE64[:600],
    "URI": f"data:image/jpeg;base64,{BASE64}",
    "lines": base64.encodebytes(PHOTO).decode(),
}


def assert_no_echo(output):
    assert output
    assert 20 * sum(BASE64[start : start + 20] in output for start in range(0, len(BASE64), 20)) <= 255


@pytest.mark.parametrize("text", AS_TEXT.values(), ids=AS_TEXT)
def test_no_call_repeats_a_photo_given_as_text(verifier, photos, text):
    for result in (verifier.verify(text, text), *verifier.verify_many([(text, text)])):
        assert result.reason == "unreadable"
        assert_no_echo(repr(result))
    face = verifier.embed(photos / "id.jpg")
    keywords = ("model", "device", "face", "models", "precision")
    calls = [lambda text, name=name: Verifier(**{name: text}) for name in keywords]
    for call in (verifier.embed, EnrolledFace.load, face.save, protocols.lfw, protocols.scores, *calls):
        with pytest.raises((FacecovError, OSError)) as caught:
            call(text)
        assert_no_echo("".join(traceback.format_exception(caught.value)) + repr(caught.value))


@pytest.mark.parametrize(
    "line",
    [
        "verify id.jpg @",
        "verify --pairs @",
        "verify id.jpg id.jpg --fmr @",
        "verify --pairs pairs.txt",
        "embed @ --out faces.parquet",
        "embed faces.csv --out faces.parquet",
        "eval scores.csv",
        "@",
    ],
)
def test_no_command_repeats_a_photo_given_as_text(photos, tmp_path, line):
    (tmp_path / "id.jpg").write_bytes((photos / "id.jpg").read_bytes())
    (tmp_path / "pairs.txt").write_text(f"id.jpg,{BASE64}\n{BASE64 * 40},id.jpg\n")
    (tmp_path / "faces.csv").write_text(f"path,subject\nid.jpg,a\n{BASE64},b\n")
    (tmp_path / "scores.csv").write_text(f"score,label\n0.5,1\n{BASE64},0\n")
    done = run("facecov", *line.replace("@", BASE64).split(), cwd=tmp_path)
    assert_no_echo(done.stdout + done.stderr)
