import multiprocessing
import os
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from facecov import InputError, protocols
from facecov.faces.detection.policy import FaceRule
from facecov.faces.store.embedding import embed_table
from facecov.faces.table_io import read_table
from facecov.models.signature import ModelSignature
from support.files import write

RULE = FaceRule()
PHOTOS = ["al/1.jpg", "al/2.jpg", "bo/3.jpg", "bo/4.jpg"]


class NumberPipeline:
    """Each photo holds a number, which is its embedding."""

    requested_precision = "auto"
    pack = SimpleNamespace(networks=())

    def __init__(self, mirror=True, before_row=lambda row: None):
        self.signature = ModelSignature("d", ("n",), ("x",), mirror=mirror)
        self.before_row = before_row
        self.seen = []

    def rule_for(self, rule):
        return rule

    def stream(self, table, rule):
        for row in range(len(table)):
            self.before_row(row)
            self.seen.append(table.paths[row])
            text = table.file(row).read_text() if table.file(row).exists() else "gone"
            status = "ok" if text.isdigit() else {"gone": "unreadable"}.get(text, "no-face")
            yield replace(
                table.take(slice(row, row + 1)),
                statuses=np.array([status], object),
                measured={"quality": np.ones(1)},
                embeddings={"n": np.array([[int(text) if text.isdigit() else 0]], np.float32)},
                signature=self.signature,
            )


@pytest.fixture
def root(tmp_path):
    for name in PHOTOS:
        write(tmp_path / "photos" / name, name[3])
    return tmp_path / "photos"


def embed(root, table=None, rule=RULE, pipeline=None, **keywords):
    """The numbers, and the photos that had to be embedded for them."""
    pipeline = pipeline or NumberPipeline()
    result = embed_table(
        pipeline, table or protocols.open_faces(root), rule, root.parent / "f.parquet", **keywords
    )
    return result.embeddings["n"][:, 0].tolist(), pipeline.seen


def test_without_a_store_nothing_is_written_and_a_repeated_face_is_embedded_once(root):
    before = sorted(root.parent.rglob("*"))
    table = replace(protocols.open_faces(root).take(np.array([2, 0, 2])), covariates={"n": np.arange(3.0)})
    pipeline = NumberPipeline()
    result = embed_table(pipeline, table, RULE)
    assert result.embeddings["n"][:, 0].tolist() == [3, 1, 3]
    assert result.covariates["n"].tolist() == [0, 1, 2]
    assert pipeline.seen == ["bo/3.jpg", "al/1.jpg"]
    assert sorted(root.parent.rglob("*")) == before


def test_only_what_changed_is_embedded_again(root):
    write(root / "bo/4.jpg", "a landscape")
    assert embed(root) == ([1, 2, 3, 0], PHOTOS)
    written = (root.parent / "f.parquet").stat().st_ino
    assert embed(root) == ([1, 2, 3, 0], [])
    assert (root.parent / "f.parquet").stat().st_ino == written

    times = (root / "al/2.jpg").stat()
    write(root / "al/2.jpg", "7")
    os.utime(root / "al/2.jpg", ns=(times.st_atime_ns, times.st_mtime_ns))
    write(root / "cy/5.jpg", "5")
    assert embed(root) == ([1, 7, 3, 0, 5], ["al/2.jpg", "cy/5.jpg"])

    boxed = protocols.open_faces(root)
    boxed.boxes[2] = [1, 2, 3, 4]
    assert embed(root, boxed)[1] == ["bo/3.jpg"]
    assert len(embed(root, rule=FaceRule("center"))[1]) == 5
    assert sorted(file.name for file in root.parent.iterdir()) == ["f.parquet", "photos"]


def test_photos_that_were_copied_or_given_to_another_person_are_reused(root):
    embed(root)
    copy = shutil.copytree(root, root.with_name("copy"))
    (copy / "al/1.jpg").rename(copy / "bo/9.jpg")
    assert embed(copy, mode="update") == ([2, 3, 4, 1], [])
    assert list(read_table(root.parent / "f.parquet").subjects) == ["al", "bo", "bo", "bo"]


def stored(root, name="f.parquet"):
    table = read_table(root.parent / name)
    names = [Path(*Path(path).parts[-2:]).as_posix() for path in table.paths]
    return sorted(zip(names, table.embeddings["n"][:, 0].tolist(), strict=True))


WHOLE = list(zip(PHOTOS, [1, 2, 3, 4], strict=True))


def test_another_signature_gets_a_table_of_its_own(root, caplog):
    embed(root)
    before = (root.parent / "f.parquet").read_bytes()
    assert embed(root, pipeline=NumberPipeline(mirror=False))[1] == PHOTOS
    assert "mirror on, not off" in caplog.text
    assert (root.parent / "f.parquet").read_bytes() == before
    assert embed(root, pipeline=NumberPipeline(mirror=False)) == ([1, 2, 3, 4], [])


def test_the_store_keeps_other_protocols_faces_while_their_photos_are_absent(root, caplog):
    faces = protocols.open_faces(root)
    embed(root, replace(faces.take(slice(3)), covariates={"hat": np.array([1, np.nan, 2.5])}))
    (root / "al/1.jpg").unlink()
    embed(root, replace(faces.take(slice(3, 4)), covariates={"hat": np.array(["yes"], object)}))
    assert stored(root) == WHOLE
    assert list(read_table(root.parent / "f.parquet").covariates["hat"]) == ["yes", "1", "", "2.5"]
    assert "al/1.jpg" in caplog.text


@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_text("")])
def test_a_photo_that_is_lost_does_not_spoil_its_row(root, spoil):
    faces = protocols.open_faces(root)
    embed(root)
    spoil(root / "al/2.jpg")
    embed(root, faces)
    assert stored(root) == WHOLE
    write(root / "al/2.jpg", "2")
    assert embed(root, faces) == ([1, 2, 3, 4], [])


def test_an_absent_copy_keeps_its_row_and_a_renamed_photo_has_one(root):
    write(root / "bo/5.jpg", "4")
    embed(root)
    (root / "bo/5.jpg").unlink()
    (root / "al/1.jpg").rename(root / "al/0.jpg")
    assert embed(root)[1] == []
    assert stored(root) == [("al/0.jpg", 1), *WHOLE[1:], ("bo/5.jpg", 4)]


class OtherFaces(NumberPipeline):
    def stream(self, table, rule):
        for piece in super().stream(table, rule):
            yield replace(piece, embeddings={"n": piece.embeddings["n"] + 10})


def test_another_choice_of_face_does_not_displace_the_stored_one(root):
    embed(root)
    assert embed(root, rule=FaceRule("center"), pipeline=OtherFaces())[0] == [11, 12, 13, 14]
    assert stored(root) == WHOLE


def test_that_choice_is_refused_where_the_table_is_the_result_and_then_resumes(root):
    embed(root)
    with pytest.raises(InputError, match=r"another face of al/1\.jpg.*--replace"):
        embed(root, rule=FaceRule("center"), pipeline=OtherFaces(), mode="update")
    assert stored(root) == WHOLE
    assert embed(root, rule=FaceRule("center"), mode="replace") == ([11, 12, 13, 14], [])


def test_the_faces_of_one_photo_are_kept_apart(root):
    faces = protocols.open_faces(root)
    embed(root)
    second = replace(
        faces.take(slice(1)), subjects=np.array(["cy"], object), boxes=np.ones((1, 4), np.float32)
    )
    embed(root, second, pipeline=OtherFaces())
    assert stored(root) == sorted([*WHOLE, ("al/1.jpg", 11)])


def test_runs_that_overlap_keep_each_others_faces(root):
    faces = protocols.open_faces(root)
    meanwhile = NumberPipeline(before_row=lambda row: row or embed(root, faces.take(slice(2))))
    embed(root, faces.take(slice(2, 4)), pipeline=meanwhile)
    assert stored(root) == WHOLE


def test_a_stopped_runs_work_outlasts_a_run_on_other_photos(root):
    faces = protocols.open_faces(root)
    with pytest.raises(ZeroDivisionError):
        embed(root, faces.take(slice(2)), pipeline=NumberPipeline(before_row=lambda row: 1 / (row - 1)))
    embed(root, faces.take(slice(2, 4)))
    assert embed(root)[1] == ["al/2.jpg"]
    assert sorted(file.name for file in root.parent.iterdir()) == ["f.parquet", "photos"]


def test_labels_that_cover_some_faces_leave_the_others_theirs(root):
    faces = protocols.open_faces(root)
    embed(root, replace(faces, covariates={"age": np.array([30.0, 40, 50, 60])}))
    embed(root, replace(faces, covariates={"age": np.array([31, np.nan, np.nan, np.nan])}))
    assert read_table(root.parent / "f.parquet").covariates["age"].tolist() == [31, 40, 50, 60]


def test_the_store_follows_corrected_labels_and_keeps_the_other_columns(root):
    faces, store = protocols.open_faces(root), root.parent / "f.parquet"
    ages, hats = np.array([30, np.nan, 50, 60]), np.array(["yes", "no", "", "no"], object)
    embed(root, replace(faces, covariates={"age": ages + 1, "hat": hats}))
    corrected = replace(faces, covariates={"age": ages})
    assert embed(root, corrected)[1] == []
    np.testing.assert_equal(read_table(store).covariates, {"age": ages, "hat": hats})
    written = store.stat().st_ino
    embed(root, corrected)
    assert store.stat().st_ino == written

    write(root / "al/0.jpg", "9")
    embed(root)
    np.testing.assert_equal(read_table(store).covariates, {"age": [np.nan, *ages], "hat": ["", *hats]})


def test_a_missing_photo_is_a_row_and_is_tried_again(root):
    faces = protocols.open_faces(root)
    (root / "al/2.jpg").unlink()
    assert embed(root, faces)[0] == [1, 0, 3, 4]
    write(root / "al/2.jpg", "2")
    assert embed(root, faces) == ([1, 2, 3, 4], ["al/2.jpg"])


def test_the_store_survives_the_absence_of_the_photos_and_a_foreign_file_survives_facecov(root):
    faces = protocols.open_faces(root)
    embed(root)
    with pytest.raises(InputError, match="none of the 4 photos exists"):
        embed(root, replace(faces, root=root / "unmounted"))
    assert read_table(root.parent / "f.parquet").acquired.all()
    write(root.parent / "f.parquet", "my notes")
    with pytest.raises(InputError, match="not a face table"):
        embed(root)
    assert (root.parent / "f.parquet").read_text() == "my notes"


def test_ctrl_c_keeps_all_that_was_done(root):
    def interrupt(row):
        if row == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        embed(root, pipeline=NumberPipeline(before_row=interrupt))
    assert not (root.parent / "f.parquet").exists()
    assert embed(root) == ([1, 2, 3, 4], ["bo/4.jpg"])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_killed_run_resumes_even_from_a_damaged_checkpoint(root, monkeypatch):
    monkeypatch.setattr("facecov.faces.store.stored_table.CHECKPOINT_SECONDS", 0)
    dying = NumberPipeline(before_row=lambda row: row == 3 and os.kill(os.getpid(), signal.SIGKILL))
    process = multiprocessing.get_context("fork").Process(target=lambda: embed(root, pipeline=dying))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    checkpoints = list(root.parent.glob(".f.parquet.partial/*"))
    assert [file.stat().st_mode & 0o777 for file in checkpoints] == [0o600] * 3
    checkpoints[0].write_bytes(b"PAR1")
    numbers, seen = embed(root)
    assert (numbers, len(seen)) == ([1, 2, 3, 4], 2)


def test_another_detectors_scores_never_reach_a_packs_fusion(root):
    """Unless they come with landmarks, where there is no other score."""
    scores, landmarks = np.float32([0.5, 0.25, 0.75, 1]), np.full((4, 5, 2), np.nan, np.float32)
    landmarks[[0, 3]] = 1
    table = replace(protocols.open_faces(root), detection_scores=scores, landmarks=landmarks)
    table.statuses[3] = "ok"  # from an earlier run
    result = embed_table(NumberPipeline(), table, RULE)
    np.testing.assert_equal(result.detection_scores, [0.5, np.nan, np.nan, np.nan])
    np.testing.assert_equal(result.covariates["detection_score"], [0.5, 0.25, 0.75, np.nan])
    assert np.isfinite(result.landmarks[:, 0, 0]).tolist() == [True, False, False, False]
