"""Clips and cameras give their frames, or a short error."""

import math
import os
from itertools import islice

import numpy as np
import pytest

from facecov import InputError, PhotoError, Video
from facecov.faces.image import video
from support import encoded, videos

FRAMES = videos.frames_of("collins", 40)


@pytest.fixture(scope="module", params=videos.CODECS)
def clip(request, tmp_path_factory):
    return videos.write_clip(tmp_path_factory.mktemp("clips") / f"clip{request.param}", FRAMES)


@pytest.fixture
def cameras(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", videos.cameras(tmp_path)["PYTHONPATH"])


def test_a_clip_gives_its_frames_as_rgb(clip):
    assert video.is_clip(clip)
    frames = list(Video(clip))
    assert np.abs(np.array(frames, int) - FRAMES).mean() < 3
    np.testing.assert_array_equal(list(Video(clip.read_bytes(), seconds=0.49)), frames[:15])


def test_a_clip_that_is_cut_short_gives_no_frame(clip, capfd):
    content = clip.read_bytes()
    with pytest.raises(PhotoError, match="damaged"):
        next(iter(Video(content[: len(content) * 2 // 3])))
    assert capfd.readouterr() == ("", "")


def test_a_clip_with_a_hole_is_refused(tmp_path):
    content = bytearray(videos.write_clip(tmp_path / "clip.mp4", FRAMES).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 1000] = bytes(1000)
    with pytest.raises(PhotoError, match="damaged"):
        list(Video(bytes(content)))


def test_a_name_is_only_ever_a_file_and_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos.write_clip(tmp_path / "a.avi", FRAMES[:2])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.avi\n")
    os.mkfifo("pipe.mp4")
    for name, cause in [("file:a.avi", "No such"), ("list.mp4", "is no MP4"), ("pipe.mp4", "regular file")]:
        with pytest.raises(PhotoError, match=f"{name}: .*{cause}"):
            list(Video(name))
    assert len(list(Video((tmp_path / "a.avi").rename("concat:%03d é.jpg")))) == 2


def test_a_photo_is_no_clip():
    assert not any(video.is_clip(encoded.encode(encoded.PICTURE, kind)) for kind in ("AVIF", "WEBP", "JPEG"))


def test_a_camera_stops_at_its_limit_or_when_it_is_left(cameras):
    assert 1 <= len(list(Video(0, seconds=0.2))) <= 8
    np.testing.assert_array_equal(next(islice(Video(0, math.inf), 2, 3)), videos.frames_of("hopper", 1)[0])


@pytest.mark.parametrize(
    ("number", "cause"), [(2, "stopped coming"), (3, "no more frames"), (4, "decoder failed"), (5, "no such")]
)
def test_a_faulty_camera_gives_a_short_error(cameras, number, cause, monkeypatch, capfd):
    monkeypatch.setattr(video, "_FIRST_FRAME_WAIT", 1 if number == 2 else 60)
    with pytest.raises(PhotoError, match=f"^camera:{number}: .*{cause}"):
        list(Video(number))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("arguments", [(-1,), (1800,), (True,), (None,), (0, 0), (0, math.nan)])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        Video(*arguments)
