"""Photos and enrolments as a service holds them: in memory."""

import base64
import io
import json
import shutil
import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi import UploadFile
from PIL import Image

import facecov
from facecov import EnrolledFace, InputError, Verifier
from support import manual, portraits, scenes
from support.commands import run


@pytest.fixture(scope="module")
def verifier(photos):
    return Verifier(device="cpu", threads=2)


@pytest.fixture(scope="module")
def holder(verifier, photos):
    return verifier.embed(photos / "id.jpg")


def as_uri(content):
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"


def test_every_form_of_a_photo_gives_the_same_answer(verifier, holder):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = scenes.jpeg(np.rot90(portraits.collins()), exif=exif)
    used = io.BytesIO(content)
    used.read()
    expected = verifier.verify(holder, content)
    assert (expected.pack, expected.version) == ("default", facecov.__version__)
    assert verifier.verify(holder, as_uri(content)) == verifier.verify(holder, used) == expected
    upright = verifier.verify(holder, Image.open(io.BytesIO(content)))
    assert upright.score == pytest.approx(expected.score, abs=0.005)
    assert upright.faces[1].box == pytest.approx(expected.faces[1].box, abs=1)
    assert verifier.verify(used, used).score == pytest.approx(1)


def test_a_file_needs_only_to_be_readable(verifier, holder, photos):
    """Python 3.10's SpooledTemporaryFile, which holds a web framework's uploads, has no `seekable`."""
    content = (photos / "id.jpg").read_bytes()
    assert verifier.verify(holder, SimpleNamespace(read=io.BytesIO(content).read))
    with pytest.raises(InputError, match="not UploadFile"):
        verifier.verify(holder, UploadFile(io.BytesIO(content)))


def test_a_bad_form_cannot_be_compared(verifier, holder, photos):
    closed = io.BytesIO()
    closed.close()
    with Image.open(photos / "cut.jpg") as cut:
        forms = (cut, Image.new("RGB", (0, 0)), closed, io.StringIO("x"), "data:;base64,A", "data:,hello")
        assert {verifier.verify(holder, form).reason for form in forms} == {"unreadable"}
    with pytest.raises(InputError, match="not int"):
        verifier.verify(holder, 0)


def test_bytes_keep_all_that_decides_and_no_path(holder):
    data = holder.to_bytes()
    table = EnrolledFace.from_bytes(memoryview(data)).table
    for name in ("embeddings", "measured", "boxes", "landmarks", "detection_scores", "signature"):
        np.testing.assert_equal(getattr(table, name), getattr(holder.table, name))
    assert len(data) < 2048
    assert b"id.jpg" not in zlib.decompress(data[5:])


def test_bytes_need_no_pyarrow(holder):
    script = f"import sys, facecov; facecov.EnrolledFace.from_bytes({holder.to_bytes()!r}).to_bytes()"
    assert run("python", "-c", script + "; print('pyarrow' in sys.modules)").stdout == "False\n"


def test_an_upload_is_never_taken_for_an_enrolment(verifier, holder, tmp_path):
    holder.save(tmp_path / "face.parquet")
    for data in (holder.to_bytes(), (tmp_path / "face.parquet").read_bytes()):
        for form in (data, io.BytesIO(data), as_uri(data)):
            assert verifier.verify(holder, form).reason == "unreadable"
    for name in ("tmp4f9k", "selfie.jpg", "selfie.mp4", "selfie.jpg.tmp"):
        saved = shutil.copy(tmp_path / "face.parquet", tmp_path / name)
        assert verifier.verify(holder, saved).reason == "unreadable"
        assert verifier.verify(holder, EnrolledFace.load(saved))


def test_an_enrolment_whose_nuisance_has_the_wrong_size_cannot_be_compared(verifier, holder):
    cut = {key: values[:, :5] for key, values in holder.table.nuisances.items()}
    damaged = EnrolledFace(replace(holder.table, nuisances=cut))
    assert verifier.verify(damaged, holder).reason == "bad-embedding"


def test_damaged_bytes_are_refused(verifier, holder):
    data = holder.to_bytes()
    record = json.loads(zlib.decompress(data[5:]))

    def edited(**changes):
        return data[:5] + zlib.compress(json.dumps(record | changes).encode())

    def vector(values):
        return {"sface": base64.b64encode(np.array(values, "<f4").tobytes()).decode()}

    flipped = [data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :] for at in range(0, len(data), 37)]
    cut = [data[:at] for at in (0, 4, 5, 100, -1)]
    wrong = [edited(embeddings=vector([value] * 128)) for value in (0, np.nan)]
    wrong += [edited(measured={"resultant_length": value}) for value in (0, 5, np.nan, [1])]
    wrong += [
        edited(signature=None),
        edited(measured={"other_faces": np.inf}),
        edited(geometry=[]),
        edited(padding=" " * (2 << 20)),
    ]
    for bad in (*flipped, *cut, *wrong, data + b"x", data.hex()):
        with pytest.raises(InputError, match="enrolled face"):
            EnrolledFace.from_bytes(bad)
    with pytest.raises(InputError, match="upgrade"):
        EnrolledFace.from_bytes(data[:4] + b"\x63" + data[5:])
    short = EnrolledFace.from_bytes(edited(embeddings=vector([1, 2])))
    assert verifier.verify(short, holder).reason == "bad-embedding"


def test_pairs_take_json_lines_with_inline_photos(photos):
    large = as_uri(scenes.jpeg(scenes.scaled(portraits.hopper(), 2.5)))
    assert len(large) > 1 << 17
    lines = [
        json.dumps({"id": "é 1", "a": "id.jpg", "b": large}),
        json.dumps({"id": 2, "a": "id.jpg", "b": None}),
        json.dumps({"id": 3, "a": "id.jpg", "b": large})[:-9],
        "id.jpg,other.jpg",
    ]
    done = run("facecov-verify", "--pairs", "-", input="\n".join(lines), cwd=photos)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each.get("id"), each["reason"] or each["decision"]) for each in answers] == [
        ("é 1", "match"),
        (2, "bad-line"),
        (None, "bad-line"),
        (None, "no-match"),
    ]
    assert large[100:130] not in done.stdout + done.stderr


def test_the_manuals_service_enrols_and_verifies(photos):
    from fastapi.testclient import TestClient

    [service] = [each for each in manual.blocks(manual.ROOT / "docs/id-check.md") if "FastAPI" in each.code]
    exec(service.code, names := {})
    client = TestClient(names["app"])

    def post(route, field, *files):
        return client.post(route, files=[(field, (photos / name).read_bytes()) for name in files])

    assert post("/enrol/7", "photos", "id.jpg", "other.jpg").json()["detail"] == "different-people"
    assert post("/verify/7", "selfie", "id.jpg").status_code == 404
    assert post("/enrol/7", "photos", "id.jpg", "selfie é 照.jpg").is_success
    answers = [post("/verify/7", "selfie", name).json() for name in ("id.jpg", "other.jpg", "cut.jpg")]
    assert [answer["decision"] for answer in answers] == ["match", "no-match", "cannot-compare"]
