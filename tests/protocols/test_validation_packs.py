"""InsightFace's .bin files, as Python 2 and 3 and NumPy write them."""

import pickle
import struct

import numpy as np
import pytest

from facecov import InputError, evaluate, protocols
from facecov.faces.image.decode import read_bytes

IMAGES = [b"\xff\xd8" + bytes([number]) * 300 for number in (1, 2, 1, 3, 3, 4)]
FLAGS = [True, False, True]


def read(tmp_path, content):
    (tmp_path / "set.bin").write_bytes(content)
    protocol = protocols.bin(tmp_path / "set.bin")
    faces, [(a, b, _)] = protocol.faces, protocol.pairs.blocks()
    images = [read_bytes(faces.file(row)) for row in range(len(faces))]
    return images, (faces.subjects[a] == faces.subjects[b]).tolist(), protocol


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    "stored",
    [
        (IMAGES, FLAGS),
        ([bytearray(image) for image in IMAGES], [int(flag) for flag in FLAGS]),
        ([np.frombuffer(image, np.uint8) for image in IMAGES], np.array(FLAGS)),
        ([np.array(list(image), np.uint8)[:, None] for image in IMAGES], list(np.array(FLAGS))),
        [np.array(IMAGES, object), np.array(FLAGS, ">i8")],
    ],
)
def test_each_way_of_storing_gives_the_same_pairs(tmp_path, stored, protocol):
    images, flags, read_back = read(tmp_path, pickle.dumps(stored, protocol))
    assert (images, flags) == (IMAGES, FLAGS)
    assert len(set(read_back.faces.subjects)) == 2


def test_accuracy_follows_insightfaces_rule(tmp_path):
    random = np.random.default_rng(0)
    same = random.random(205) < 0.5
    vectors = random.normal(size=(205, 2, 16)) + same[:, None, None] * random.normal(size=(205, 1, 16))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    distances, grid = np.square(vectors[:, 0] - vectors[:, 1]).sum(axis=1), np.arange(0, 4, 0.01)
    right = (distances[:, None] < grid) == same[:, None]
    folds = np.array_split(np.arange(205), 10)
    expected = np.mean(
        [right[own, np.delete(right, own, axis=0).sum(axis=0).argmax()].mean() for own in folds]
    )
    *_, protocol = read(tmp_path, pickle.dumps(([b"%d" % row for row in range(410)], same)))
    assert evaluate(protocol, embeddings=vectors.reshape(-1, 16)).overall.accuracy.mean == pytest.approx(
        expected
    )


def test_python_2_stored_the_images_as_strings(tmp_path):
    strings = b"".join(b"T" + struct.pack("<i", len(image)) + image for image in IMAGES)
    content = b"\x80\x02](" + strings + b"e](\x88\x89\x88e\x86."
    assert pickle.loads(content, encoding="bytes") == (IMAGES, FLAGS)
    assert read(tmp_path, content)[:2] == (IMAGES, FLAGS)


def test_labels_that_contradict_each_other_count_as_given(tmp_path):
    _, flags, protocol = read(tmp_path, pickle.dumps((IMAGES[:2] * 2, [True, False])))
    assert flags == [True, False]
    assert "1 impostor pairs contradict" in protocol.notes[1]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_no_callable_is_run(tmp_path, protocol):
    class Writer:
        def __reduce__(self):
            return open, (str(tmp_path / "written"), "w")

    with pytest.raises(InputError, match=r"set\.bin: refused: it names '_?io\.open'"):
        read(tmp_path, pickle.dumps(([Writer(), *IMAGES[1:]], FLAGS), protocol))
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a whole"),
        (pickle.dumps((IMAGES, FLAGS))[:-40], "not a whole"),
        (pickle.dumps({"images": IMAGES}), "not a whole"),
        (b"\x80\x05\x96" + struct.pack("<Q", 1 << 40), "not a whole"),
        (pickle.dumps((IMAGES[1:], FLAGS)), "5 images for 3 pairs"),
        (pickle.dumps((IMAGES, [1, 2, 0])), "true or false"),
        (pickle.dumps(([np.zeros((4, 4, 3), np.uint8)] * 2, [1])), "arrays of pixels"),
    ],
)
def test_a_bad_pack_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
