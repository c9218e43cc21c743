import numpy as np
import pytest

from facecov import InputError, evaluate, protocols
from facecov.protocols.protocol import ScoreBlock, ScoreProtocol
from support.sorted_roc import errors_at, threshold_at

RNG = np.random.default_rng(0)
A, B = RNG.integers(8, size=(2, 3000), dtype=np.int32)
GENUINE = A == B
SCORES = 1e6 + (RNG.normal(size=3000) + 2 * GENUINE) * 1e-6  # float32 would make them all equal
CAMERA, LUX = RNG.integers(3, size=3000, dtype=np.int32), np.append(RNG.uniform(0, 900, 2999), np.nan)


def protocol(**fields):
    subjects = (A, B) if "subjects" in fields else (None, None)
    block = ScoreBlock(SCORES, GENUINE, *subjects, {"camera": CAMERA, "lux": LUX})
    categories = {"camera": np.array(["10", "", "2"], object)}
    return ScoreProtocol("test", lambda: iter([block]), categories=categories, numbers=("lux",), **fields)


def test_scores_stay_in_float64_and_are_sliced_by_their_own_columns():
    results = evaluate(protocol(subjects=np.array(list("abcdefgh"), object)), by=["camera", "lux"], fmr=0.01)
    threshold, covariates = threshold_at(SCORES, GENUINE, 0.01), results.systems["scores"].covariates
    assert (results.overall.at_threshold.threshold, results.overall.subjects) == (threshold, 8)
    assert [part.value for part in covariates["camera"]] == ["2", "10", "unknown"]
    for part, code in zip(covariates["camera"], (2, 0, 1), strict=True):
        errors = part.at_threshold.false_matches, part.at_threshold.false_non_matches
        assert errors == errors_at(SCORES[code == CAMERA], GENUINE[code == CAMERA], threshold)
    assert [part.genuine + part.impostor for part in covariates["lux"]] == pytest.approx(
        [750] * 4 + [1], rel=0.05
    )
    assert any("only 8 subjects" in note for note in results.run.notes)


def test_without_subjects_the_intervals_say_what_they_assume():
    results = evaluate(protocol())
    assert (results.run.intervals, results.overall.subjects) == ("independent pairs", None)
    assert any("independent pairs" in note for note in results.run.notes)


def test_thresholds_of_distances_are_distances():
    threshold = float(SCORES[5])
    at = evaluate(protocol(distances=True), threshold=-threshold).overall.at_threshold
    assert (at.threshold, at.false_matches, at.false_non_matches) == (
        -threshold,
        *errors_at(SCORES, GENUINE, threshold),
    )


def test_a_score_file_has_no_faces():
    with pytest.raises(InputError, match="a score file cannot have a model"):
        evaluate(protocol(), model="default")
    with pytest.raises(InputError, match="one lux for each pair"):
        evaluate(protocol(), by="lux_difference")


@pytest.mark.parametrize(
    ("name", "counts"), [("dev-1.txt", (31, 495, 28, 451)), ("test-1.txt", (27, 479, 29, 473))]
)
def test_the_known_answers_of_bob_measure(shared, name, counts):
    overall = evaluate(
        protocols.scores(next(shared.glob(f"data/scores/**/{name}"))), threshold=-8.025286e-03
    ).overall
    at = overall.at_threshold
    assert (at.false_matches, overall.impostor_acquired) == counts[:2]
    assert at.fnmr_acquired == counts[2] / counts[3]


def test_the_counts_of_ijb_a(shared):
    ijba = protocols.ijb(shared / "data/ijba-split1")
    overall = evaluate(
        ijba, embeddings=np.random.default_rng(0).normal(size=(17_997, 8)), intervals=False
    ).overall
    assert (overall.genuine, overall.genuine + overall.impostor) == (1_803, 11_787)


@pytest.mark.filterwarnings("error")
def test_scores_at_the_ends_of_the_range_of_floats():
    largest = np.finfo(np.float64).max
    block = ScoreBlock(np.array([largest, 1, -largest, 0.0, -0.0, 5e-324]), np.arange(6) < 2)
    overall = evaluate(ScoreProtocol("test", lambda: iter([block])), fmr=0.25).overall
    assert (overall.at_threshold.threshold, overall.at_threshold.false_matches, overall.auc) == (5e-324, 1, 1)
    assert np.isfinite(overall.distribution.edges).all()
