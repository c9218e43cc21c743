"""Ordinary mistakes and awkward data are named beside the results, and clean data gets no such note."""

import numpy as np
import pytest

from facecov import InputError, evaluate, protocols
from facecov.faces.table import FaceTable
from support.audits import THRESHOLD, counted
from support.files import write

SUBJECTS = np.arange(400) // 4


def table(subjects=SUBJECTS, **columns):
    paths = [f"photo-{row}" for row in range(len(subjects))]
    return protocols.Protocol("table", FaceTable.pending(paths, list(map(str, subjects)), **columns))


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    return rng.normal(size=(100, 32))[SUBJECTS] + rng.normal(size=(400, 32))


def notes(*arguments, **keywords):
    return " ".join(evaluate(*arguments, **keywords).run.notes)


def test_clean_data_gets_no_note(vectors):
    assert notes(table(), embeddings=vectors) == ""


def test_labels_that_nothing_slices_are_named(vectors):
    values = np.array(["a", "b"], object)[SUBJECTS % 2]
    protocol = table(covariates=dict.fromkeys(["gender", "race", "light"], values))
    assert notes(protocol, embeddings=vectors).endswith("no --by names them: race, light.")
    assert notes(protocol, embeddings=vectors, by="race,light") == ""
    assert notes(protocol, embeddings=vectors, default_slices=False) == ""
    assert notes(counted({"north": (5, 5)}), threshold=THRESHOLD).endswith("names them: site.")


def test_copies_are_counted_and_only_the_log_names_one(vectors, caplog):
    vectors[:, 0] = 1  # equal in one place is not equal
    vectors[[1, 2, 7]] = vectors[0]
    vectors[[8, 9]] = 0  # failures are no copies
    said = notes(table(), embeddings=vectors)
    assert "2 under the same subject" in said
    assert "1 under another subject" in said
    assert "photo-0 and photo-7" in caplog.text
    assert "photo-" not in said


def test_embeddings_in_the_wrong_order(vectors):
    assert "--list-faces" in notes(table(), embeddings=np.random.default_rng(0).permutation(vectors))


def test_similarities_taken_for_distances(tmp_path):
    scores = write(tmp_path / "scores.txt", "1 0.9\n-1 0.1\n")
    assert "drop --distances" in notes(protocols.scores(scores, distances=True))


def test_ties_at_the_threshold(tmp_path):
    np.savetxt(tmp_path / "g", [100] * 50)
    np.savetxt(tmp_path / "i", [100] * 20 + [3] * 80)
    said = notes(protocols.scores(genuine=tmp_path / "g", impostor=tmp_path / "i"), fmr=0.1)
    assert "FMR 0.1 allows 10 of the 100 impostor pairs to match, and it accepts 0" in said


def test_one_photo_of_each_person(vectors):
    assert "no genuine pair" in notes(table(range(400)), embeddings=vectors)


def test_one_subject_is_refused_before_any_photo_is_read(vectors):
    alone = table([7] * 400)
    with pytest.raises(InputError, match="one subject"):
        evaluate(alone)
    assert evaluate(alone, embeddings=vectors, threshold=0.3).overall.genuine == 400 * 399 // 2


def test_where_every_face_fails_the_error_gives_the_cause(vectors):
    with pytest.raises(InputError, match=r"none of the 400 faces was acquired \(400 bad-embedding\)"):
        evaluate(table(), embeddings=0 * vectors)


def test_the_demo_has_no_photos_for_a_model():
    with pytest.raises(InputError, match="synthetic data cannot have a model"):
        evaluate(protocols.demo(10), model="default")


def test_embeddings_as_they_come_from_a_network_or_a_data_frame(vectors, tmp_path):
    expected = evaluate(table(), embeddings=vectors).overall.auc
    for shape in ((400, 1, 32), (400, 32, 1, 1)):
        assert evaluate(table(), embeddings=vectors.reshape(shape)).overall.auc == expected
    with pytest.raises(InputError, match="matrix"):
        evaluate(table(), embeddings=vectors.reshape(400, 2, 16))
    np.save(tmp_path / "column.npy", np.fromiter(vectors, object))
    with pytest.raises(InputError, match=r"np\.stack"):
        evaluate(table(), embeddings=tmp_path / "column.npy")
