"""A clip, a camera or a session gives one decision for each person."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from facecov import InputError, Verifier, Video
from facecov.faces.image.decode import read_photo
from facecov.faces.pipeline.batch import BatchWorker
from support import manual, scenes, videos
from support.commands import run

HOPPER, COLLINS = videos.frames_of("hopper", 40), videos.frames_of("collins", 40)


@pytest.fixture(scope="module")
def verifier(photos):
    return Verifier(device="cpu", threads=1)


@pytest.fixture(scope="module")
def holder(verifier, photos):
    return verifier.embed(photos / "id.jpg")


def decisions(session, frames):
    results = [session.add(frame).result for frame in frames]
    return [result if result is None else result.decision for result in results]


def test_a_clip_stands_in_for_either_photo(verifier, holder, photos, tmp_path):
    clip = videos.write_clip(tmp_path / "clip.mp4", HOPPER[:12])
    result = verifier.verify(holder, clip)
    assert (result.decision, result.faces[1].path) == ("match", str(clip))
    assert verifier.verify(clip.read_bytes(), photos / "other.jpg").decision == "no-match"
    assert next(verifier.verify_many([(holder, clip)]))
    clip.write_bytes(clip.read_bytes()[:-400])
    assert verifier.verify(holder, clip).reason == verifier.verify(clip, holder).reason == "unreadable"


def test_a_match_ends_with_the_frame_in_which_the_person_changes_or_leaves(verifier, holder):
    session = verifier.session(holder)
    assert decisions(session, HOPPER[:8]) == [None] * 6 + ["match"] * 2
    assert decisions(session, [videos.WALL, HOPPER[8]]) == [None, "match"]
    assert set(decisions(session, COLLINS[9:])) == {None, "no-match"}
    assert session.finish().score == pytest.approx(verifier.verify(holder, COLLINS[20]).score, abs=0.06)
    with pytest.raises(InputError, match="finished"):
        session.add(HOPPER[0])


def test_two_people_are_never_pooled(verifier, holder, photos, tmp_path):
    two = videos.write_clip(tmp_path / "two.avi", HOPPER[:12] + COLLINS[12:24])
    assert verifier.verify(two, holder).reason == "different-people"
    for frames in (HOPPER[:3] + COLLINS[3:15], COLLINS[:12] + HOPPER[12:15]):  # someone passes by
        face = verifier.embed(videos.write_clip(tmp_path / "passing.avi", frames))
        assert verifier.verify(face, photos / "other.jpg").score > 0.8
        assert verifier.verify(face, holder).score < 0.3


def test_a_clip_that_ends_in_profile_enrols_the_front_of_the_face(verifier, shared, tmp_path):
    folder = shared / "data/pointing04/Person02"
    pans = [next(folder.glob(f"*[0-9]+0+{pan}.jpg")) for pan in range(0, 91, 15)]
    frames = [read_photo(pan).pixels() for pan in pans for _ in range(9)]
    face = verifier.embed(videos.write_clip(tmp_path / "turn.mp4", frames))
    assert verifier.verify(face, next(folder.glob("*[0-9]+0-15.jpg"))).score > 0.7


def test_every_form_of_a_clip_gets_the_same_answer(verifier, holder, tmp_path):
    clip = videos.write_clip(tmp_path / "two.mp4", HOPPER[:9] + COLLINS[9:18])
    content = clip.read_bytes()
    results = [verifier.verify(holder, form) for form in (clip, io.BytesIO(content))]
    results += verifier.verify_many([(holder, content)])
    assert {(result.decision, result.score) for result in results} == {("match", results[0].score)}


def test_a_list_may_reuse_the_file_of_a_clip(verifier, holder, tmp_path):
    pairs = ((holder, videos.write_clip(tmp_path / "clip.mp4", each[:7])) for each in (COLLINS, HOPPER))
    assert [result.decision for result in verifier.verify_many(pairs)] == ["no-match", "match"]


def test_seconds_bound_the_clips_of_a_list(photos, tmp_path):
    clip = videos.write_clip(tmp_path / "late.mp4", [videos.WALL] * 9 + HOPPER[:21])
    uri = f"data:video/mp4;base64,{base64.b64encode(clip.read_bytes()).decode()}"
    lines = f"id.jpg,{clip}\n" + json.dumps({"a": "id.jpg", "b": uri})
    done = run("facecov-verify", "--pairs", "-", "--seconds", 0.2, input=lines, cwd=photos)
    assert [json.loads(line)["reason"] for line in done.stdout.splitlines()] == ["no-face"] * 2


def test_clips_count_against_the_threads_and_the_memory(verifier, holder, monkeypatch):
    following, counts = [], []

    def frames(video):
        following.append(video)
        for frame in HOPPER[:4]:
            counts.append(len(following))
            yield frame
        following.pop()
        if video.source == 3:
            raise MemoryError

    monkeypatch.setattr(Video, "__iter__", frames)
    with ThreadPoolExecutor(4) as callers:
        results = callers.map(lambda number: verifier.verify(holder, Video(number)), range(4))
    assert [result.reason for result in results] == [None, None, None, "too-large"]
    assert set(counts) == {1}


def test_a_clip_of_a_still_is_the_same_picture(verifier, tmp_path):
    clip = videos.write_clip(tmp_path / "still.mp4", HOPPER[:1] * 9)
    assert verifier.verify(HOPPER[0], clip).same_picture
    assert not verifier.verify(HOPPER[0][:, ::-1], clip).same_picture


def test_a_stranger_gets_one_chance_however_long_the_stream(photos, holder, monkeypatch):
    """Each frame is the stranger's plus noise, and alone would match one time in six."""
    rng = np.random.default_rng(0)
    verifier = Verifier(device="cpu", threads=1, threshold=0.3)
    row = verifier.embed(COLLINS[0]).table
    toward, own = holder.table.embeddings["sface"], row.embeddings["sface"]
    across = own - toward * (own @ toward.T)
    across /= np.linalg.norm(across)
    cosines = []

    def noisy(*_):
        cosines.append(rng.normal(0.22, 0.08))
        vector = cosines[-1] * toward + np.sqrt(1 - cosines[-1] ** 2) * across
        return replace(row, embeddings={"sface": vector.astype(np.float32)})

    session = verifier.session(holder)
    monkeypatch.setattr(BatchWorker, "process", noisy)
    visit = COLLINS + [videos.WALL] * 17
    results = [session.add(frame).result for frame in visit * 2]
    assert max(cosines) > 0.3
    assert {id(result) for result in results} == {id(None), id(session.finish())}
    assert session.finish().decision == "no-match"


def test_a_session_says_what_is_wrong_with_each_frame(verifier, holder):
    session = verifier.session(holder)
    progress = session.add(np.hstack([HOPPER[0], COLLINS[0]]))
    assert (progress.problems, bool(progress), len(progress.advice)) == (["multiple-faces"], False, 1)
    assert session.add(b"no picture").problems == ["unreadable"]
    assert session.finish().decision == "cannot-compare"
    assert "dark" in verifier.session(holder).add(HOPPER[0] // 8).problems
    assert verifier.session(holder).add(videos.WALL).problems == ["no-face"]


def test_under_only_a_bystander_who_comes_late_prevents_the_match(holder):
    alone = [np.hstack([frame, videos.WALL]) for frame in HOPPER[:8]]
    small = np.tile(scenes.scaled(COLLINS[0], 0.5), (2, 2, 1))
    small[120:], small[:, 160:] = 90, 90
    joined = alone[:4] + [np.hstack([frame, small]) for frame in HOPPER[4:8]]
    only = Verifier(device="cpu", threads=1, face=("dominant", "only"))
    assert only.session(holder).first_decision(alone)
    assert only.session(holder).first_decision(joined).reason == "multiple-faces"


def test_a_newcomer_is_found_although_the_camera_reuses_its_buffer(verifier, holder):
    session, buffer = verifier.session(holder), np.empty_like(videos.WALL)

    def frames():
        for frame in [videos.WALL] * 5 + HOPPER:
            buffer[:] = frame
            yield buffer

    assert session.first_decision(frames())


@pytest.mark.parametrize(
    ("scores", "decision"),
    [([0.9] * 3, "match"), ([0.99, 0.99, 0.4], "cannot-compare"), ([0.9, np.nan, 0.9], "cannot-compare")],
)
def test_every_pooled_frame_counts_for_liveness(holder, monkeypatch, scores, decision):
    verifier, process, left = Verifier(device="cpu", threads=1), BatchWorker.process, iter(scores)
    verifier._comparer = replace(verifier._comparer, live=True)
    session = verifier.session(holder)

    def scored(*arguments):
        row = process(*arguments)
        return replace(row, measured=row.measured | {"liveness": np.array([next(left)])})

    monkeypatch.setattr(BatchWorker, "process", scored)
    assert session.first_decision(HOPPER[:7]).decision == decision


@pytest.mark.parametrize(("camera", "reason"), [(0, None), (1, "no-face"), (7, "unreadable")])
def test_the_command_reads_a_camera(photos, tmp_path, camera, reason):
    arguments = ("id.jpg", f"camera:{camera}", "--seconds", 0.5, "--json")
    done = run("facecov-verify", *arguments, cwd=photos, env=videos.cameras(tmp_path))
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (2 if reason else 0, reason)
    assert not done.stderr


def test_a_string_is_never_a_camera_in_python(verifier, holder, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", videos.cameras(tmp_path)["PYTHONPATH"])
    assert verifier.verify(holder, "camera:0").reason == "unreadable"


def test_the_manuals_kiosk_opens_for_the_holder(holder, tmp_path):
    [loop] = [each for each in manual.blocks(manual.ROOT / "docs/id-check.md") if "session" in each.code]
    holder.save(tmp_path / "holder.parquet")
    done = run("python", "-c", loop.code, cwd=tmp_path, env=videos.cameras(tmp_path / "camera"))
    assert done.stdout.endswith("open the door\n"), done.stderr


@pytest.mark.parametrize(
    ("name", "partner", "other"), [("book", "learn", "bird"), ("eat", "night", "no"), ("no", "again", "eat")]
)
def test_a_real_clip_matches_only_its_partner(verifier, shared, name, partner, other):
    def frame(clip):
        return next(islice(Video(shared / f"data/clips/{clip}.mkv"), 20, None))

    clip = shared / f"data/clips/{name}.mkv"
    assert [bool(verifier.verify(frame(each), clip)) for each in (partner, other)] == [True, False]
