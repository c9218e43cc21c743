"""Photos that show more than one face, and inputs that are one picture."""

import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from facecov import EnrolledFace, InputError, PhotoError, Verifier
from facecov.cli.verify import command
from support import portraits, scenes
from support.encoded import encode

COLLINS, HOPPER = portraits.collins()[:256, 100:356], portraits.hopper()
COLLINS_BOX, HOPPER_BOX = (78, 62, 92, 118), (170, 115, 180, 220)


def hopper_with(picture):
    page = np.full((400, 600, 3), 230, np.uint8)
    for each, x, y in ((scenes.head(HOPPER, HOPPER_BOX, 220), 20, 30), (picture, 420, 240)):
        page[y : y + each.shape[0], x : x + each.shape[1]] = each
    return page


HELD_UP = hopper_with(scenes.head(COLLINS, COLLINS_BOX, 70))
GHOST = hopper_with(scenes.head(HOPPER, HOPPER_BOX, 70)[..., [1, 1, 1]] // 2 + 115)


@pytest.fixture(scope="module")
def verifier(default_weights):
    return Verifier(threads=1)


@pytest.fixture(scope="module")
def strict_on_a(default_weights):
    return pickle.loads(pickle.dumps(Verifier(face=("only", "dominant"), threads=1)))


def test_faces_come_largest_first_and_verify_takes_any(verifier):
    large, small = verifier.faces(HELD_UP)
    assert verifier.verify(large, HOPPER)
    assert verifier.verify(small, COLLINS)
    result = verifier.verify(large, small)
    assert result.decision == "no-match"
    assert [face.other_faces for face in result.faces] == [1, 1]


def test_faces_of_a_plain_an_empty_and_a_missing_photo(verifier, tmp_path):
    assert len(verifier.faces(COLLINS)) == 1
    assert verifier.faces(np.zeros((99, 99), np.uint8)) == []
    with pytest.raises(PhotoError, match=r"lost\.jpg"):
        verifier.faces(tmp_path / "lost.jpg")


def test_other_faces_are_counted(verifier):
    result = verifier.verify(HELD_UP, HOPPER)
    assert result
    assert [face["other_faces"] for face in result.to_json()["faces"]] == [1, 0]


def test_only_refuses_another_person_and_gives_the_boxes(strict_on_a):
    result = strict_on_a.verify(HELD_UP, HOPPER)
    assert result.reason == "multiple-faces"
    np.testing.assert_allclose(result.faces[0].boxes, [(65, 85, 180, 220), (434, 257, 55, 70)], atol=25)


def test_only_allows_a_ghost_portrait(strict_on_a):
    result = strict_on_a.verify(GHOST, HOPPER)
    assert result
    assert result.faces[0].other_faces == 1


def test_each_photo_has_its_own_policy(strict_on_a):
    held_up = scenes.jpeg(HELD_UP)
    assert [face.status for face in strict_on_a.verify(held_up, held_up).faces] == ["multiple-faces", "ok"]
    pairs = [(HOPPER, held_up), (held_up, HOPPER)]
    assert [each.decision for each in strict_on_a.verify_many(pairs)] == ["match", "cannot-compare"]
    with pytest.raises(InputError, match="two photos"):
        Verifier(face=("only",))


def test_copies_of_one_picture_are_flagged(verifier):
    stored = EnrolledFace.from_bytes(verifier.embed(HOPPER).to_bytes())
    for copy in (HOPPER, encode(HOPPER, "JPEG", quality=30), scenes.scaled(HOPPER, 0.4), stored):
        assert verifier.verify(HOPPER, copy).same_picture
    mirrored = verifier.verify(HOPPER, HOPPER[:, ::-1])  # stands in for another photo of her
    assert mirrored
    assert not mirrored.same_picture
    assert not verifier.verify(HOPPER, COLLINS).same_picture


def test_the_terminal_mentions_other_faces_and_copies(default_weights, tmp_path):
    paths = [str(tmp_path / name) for name in ("selfie.png", "card.png")]
    for picture, path in zip((HOPPER, HELD_UP), paths, strict=True):
        Image.fromarray(picture).save(path)
    allowed = CliRunner().invoke(command, [*paths, "--threads", "1"])
    assert "card.png shows 1 other face\n" in allowed.output
    assert "the same picture" in allowed.output
    refused = CliRunner().invoke(command, [*paths, "--threads", "1", "--face-b", "only"])
    assert refused.exit_code == 2
    assert "card.png has faces at" in refused.output
