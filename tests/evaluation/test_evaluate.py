"""Whole evaluations of embeddings, against plain NumPy."""

import json
import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from facecov import InputError, evaluate
from facecov.evaluation import pairs as sources
from facecov.evaluation.roc import pilot, tally
from facecov.faces.table import FaceTable
from facecov.models.pack import Fusion
from facecov.protocols.protocol import ListedPairs, PairBlock, Protocol, Templates
from facecov.scoring import Scorer
from support.sorted_roc import errors_at, threshold_at

FACES = 240
A, B = np.triu_indices(FACES, 1)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    subject = rng.integers(50, size=FACES)
    embeddings = {
        name: (rng.normal(size=(50, 16))[subject] + rng.normal(size=(FACES, 16))).astype(np.float32)
        for name in "xy"
    }
    embeddings["x"][7], embeddings["y"][9, 3] = 0, np.inf
    yaw = rng.integers(-18, 19, FACES) * 5.0
    yaw[11] = np.nan
    covariates = {
        "yaw": yaw,
        "gender": np.array(["female", "male", ""], object)[rng.choice(3, 50, p=[0.45, 0.45, 0.1])][subject],
        "indoor": rng.choice(["yes", "no"], FACES).astype(object),
    }
    return FaceTable.pending(
        [f"{row}.jpg" for row in range(FACES)],
        [f"s{person}" for person in subject],
        statuses=np.full(FACES, "ok", object),
        detection_scores=rng.uniform(0.6, 1, FACES).astype(np.float32),
        covariates=covariates,
        embeddings=embeddings,
    )


@pytest.fixture(scope="module")
def results(table):
    return evaluate(Protocol("test", table), fmr=0.01, worst=3, threads=2)


def scored(table, a=A, b=B, fusion=(0.75, 0.8)):
    scores = Scorer(table.embeddings, table.detection_scores, fusion=Fusion(*fusion)).score(a, b)
    return scores, table.subjects[a] == table.subjects[b]


def pair_labels(table):
    def shared(values):
        known = np.where(values[A] == values[B], values[A], "mixed")
        return np.where((values[A] == "") | (values[B] == ""), "unknown", known)

    def binned(values):
        bins = np.array(["0–15", "15–30", "30–45", "45–90"], object)[np.digitize(values, [15, 30, 45])]
        return np.where(np.isnan(values), "unknown", bins)

    yaw = np.abs(table.covariates["yaw"])
    difference, indoor = binned(np.abs(yaw[A] - yaw[B])), shared(table.covariates["indoor"])
    return {
        "yaw_difference": difference,
        "absolute_yaw": np.where(difference == "0–15", binned((yaw[A] + yaw[B]) / 2), ""),
        "gender": shared(table.covariates["gender"]),
        "indoor": indoor,
        "indoor × yaw_difference": np.where(
            (indoor != "mixed") & (difference != "unknown"), indoor + " × " + difference, ""
        ),
    }


def assert_exact(result, scores, genuine, threshold):
    acquired = ~np.isnan(scores)
    assert (result.genuine, result.impostor) == (genuine.sum(), (~genuine).sum())
    assert result.impostor_acquired == (~genuine & acquired).sum()
    assert result.failed_to_acquire == pytest.approx(1 - acquired.mean())
    at = result.at_threshold
    assert (at.threshold, at.false_matches, at.false_non_matches) == (
        threshold,
        *errors_at(scores, genuine, threshold),
    )
    if genuine.any():
        assert at.fnmr_acquired == pytest.approx(np.mean(scores[genuine & acquired] < threshold))
    for point in result.tar_at_far:
        assert (point.threshold is None) == (point.far * result.impostor_acquired < 1 - 1e-9)
        if point.tar is not None:
            false_matches, misses = errors_at(scores, genuine, point.threshold)
            assert point.threshold == threshold_at(scores, genuine, point.far)
            assert (point.false_matches, point.tar) == (false_matches, 1 - misses / result.genuine)
            assert point.reliable == (false_matches >= 30)
            assert point.tar_interval[0] <= point.tar <= point.tar_interval[1]


def test_every_system_and_slice_equals_a_sort(table, results):
    (scores, genuine), labels = scored(table), pair_labels(table)
    assert (list(results.systems), results.primary) == (["x", "y", "fusion"], "fusion")
    assert results.run.sources[0].failures == {"bad-embedding": 2}
    for values, system in zip(scores, results.systems.values(), strict=True):
        threshold = threshold_at(values, genuine, 0.01)
        assert_exact(system.overall, values, genuine, threshold)
        assert list(system.covariates) == [*labels, "detection_score"]
        for name, column in labels.items():
            assert {part.value for part in system.covariates[name]} == set(column) - {""}
            for part in system.covariates[name]:
                rows = column == part.value
                assert_exact(part, values[rows], genuine[rows], threshold)
                assert part.subjects == len({*table.subjects[A[rows]], *table.subjects[B[rows]]})
                assert not part.estimated
        quartiles = system.covariates["detection_score"]
        assert [part.impostor / (~genuine).sum() for part in quartiles] == pytest.approx([0.25] * 4, abs=0.08)
        assert all(part.estimated for part in quartiles)


def test_the_fmr_matrix_and_the_discard_curve_equal_plain_counts(table, results):
    (*_, scores), genuine = scored(table)
    system, gender = results.systems["fusion"], table.covariates["gender"]
    matches, acquired = scores >= system.overall.at_threshold.threshold, ~np.isnan(scores)
    (matrix,) = system.fmr_matrices
    assert [(cell.a, cell.b) for cell in matrix.cells] == [
        ("female", "female"),
        ("female", "male"),
        ("male", "male"),
    ]
    for cell in matrix.cells:
        rows = ((gender[A] == cell.a) & (gender[B] == cell.b)) | (
            (gender[B] == cell.a) & (gender[A] == cell.b)
        )
        assert cell.fmr == pytest.approx(matches[rows & acquired & ~genuine].mean())
    quality = np.minimum(table.detection_scores[A], table.detection_scores[B])
    assert (system.discard[0].discarded, system.discard[-1].discarded) == pytest.approx((0, 0.5), abs=0.02)
    for point in system.discard:
        kept = acquired & (quality >= point.quality)
        expected = (
            1 - kept[acquired].mean(),
            matches[kept & ~genuine].mean(),
            1 - matches[kept & genuine].mean(),
        )
        assert (point.discarded, point.fmr, point.fnmr) == pytest.approx(expected)


def test_the_worst_pairs_are_named_only_on_request_and_never_in_json(table, results):
    (*_, scores), genuine = scored(table)
    shown = set()
    for found, merit in (
        (results.worst.false_matches, np.where(genuine, np.nan, -scores)),
        (results.worst.false_non_matches, np.where(genuine, scores, np.nan)),
    ):
        expected = []
        for i in np.argsort(merit):
            if len(expected) < 3 and shown.isdisjoint((A[i], B[i])):
                expected.append((A[i], B[i], scores[i]))
                shown |= {A[i], B[i]}
        assert [(p.a, p.b, p.score) for p in found] == expected
    text = json.dumps(results.to_json(), allow_nan=False)
    assert ".jpg" not in text
    assert '"s1"' not in text
    assert evaluate(Protocol("test", table), default_slices=False).worst is None


def same(results, protocol, **keywords):
    other = evaluate(protocol, fmr=0.01, worst=3, **keywords)
    return other.to_json() == results.to_json() and other.worst == results.worst


def test_order_threads_and_batches_change_no_result(table, results, monkeypatch):
    order = np.random.default_rng(1).permutation(len(A))
    blocks = [
        PairBlock(B[rows].astype(np.int32), A[rows].astype(np.int32)) for rows in np.array_split(order, 7)
    ]
    monkeypatch.setattr(sources, "TILE", 100)
    monkeypatch.setattr(sources, "HELD_PAIRS", 20_000)
    monkeypatch.setattr(sources, "KEPT_SCORES", 0)
    assert same(results, Protocol("test", table, ListedPairs(lambda: iter(blocks))), threads=3)


@pytest.mark.parametrize(("deviations", "kept", "passes"), [(4.5, 4e6, 1), (0, 4e6, 2), (4.5, 5000, 2)])
def test_a_pilot_saves_a_pass_and_changes_no_result(table, results, monkeypatch, deviations, kept, passes):
    monkeypatch.setattr(sources, "TILE", 130)
    monkeypatch.setattr(sources, "KEPT_SCORES", 0)
    monkeypatch.setattr(sources, "_PAIRS_PER_PILOT_PAIR", 3)
    monkeypatch.setattr(pilot, "_DEVIATIONS", deviations)
    monkeypatch.setattr(tally, "KEPT_PAIRS", kept)
    tiles, score_tile = [], Scorer.score_tile
    monkeypatch.setattr(Scorer, "score_tile", lambda *arguments: tiles.append(1) or score_tile(*arguments))
    assert same(results, Protocol("test", table), threads=1)
    assert len(tiles) == 3 * passes  # 240 faces make three tiles


def test_the_sensitivity_table_sweeps_one_constant_at_a_time(table):
    rows = evaluate(Protocol("test", table), sensitivity=True, default_slices=False).sensitivity
    assert [(row.thr, row.alpha) for row in rows] == [
        *((thr, 0.8) for thr in (0.7, 0.75, 0.8, 0.85)),
        *((0.75, alpha) for alpha in (0.75, 0.8, 0.85, 0.9, 0.95)),
    ]
    for row in rows:
        (*_, scores), genuine = scored(table, fusion=(row.thr, row.alpha))
        assert row.tar_at_far[1].threshold == threshold_at(scores, genuine, 0.01)


def test_each_fold_takes_its_threshold_from_the_others(table):
    rng = np.random.default_rng(2)
    rows = np.flatnonzero((table.subjects[A] == table.subjects[B]) | (rng.random(len(A)) < 0.02))
    folds = rng.integers(3, size=len(rows))
    found = evaluate(
        Protocol("test", table, ListedPairs.of(A[rows], B[rows], folds)), default_slices=False
    ).overall

    (*_, scores), genuine = scored(table, A[rows], B[rows])
    counted, accuracies, aucs = genuine | ~np.isnan(scores), [], []
    for fold in range(3):
        own, others = counted & (folds == fold), counted & (folds != fold)
        known = np.unique(scores[others & ~np.isnan(scores)])[::-1].astype(np.float64)
        best = max((known[1:] + known[:-1]) / 2, key=lambda t: ((scores >= t) == genuine)[others].sum())
        accuracies.append(((scores >= best) == genuine)[own].mean())
        aucs.append(roc_auc_score(genuine[own], np.nan_to_num(scores[own], nan=-2)))
    assert (found.accuracy.mean, found.accuracy.std) == pytest.approx(
        (np.mean(accuracies), np.std(accuracies))
    )
    assert found.fold_auc.mean == pytest.approx(np.mean(aucs))


def test_templates_pool_within_each_medium_first():
    vectors = np.array([[0, 0], [9, 0], [1, 0], [0, 2], [1, 0], [0, 0], [3, 4]], np.float32)
    covariates = {"indoor": np.array(["no", "no", "yes", "no", "no", "no", "no"], object)}
    covariates["yaw"] = np.array([-40.0, 40, -40, 40, 40, 0, 0])
    faces = FaceTable.pending(list("0123456"), list("aaaaaab"), covariates=covariates)
    templates = Templates(np.array([0, 0, 0, 0, 1, 2, 3]), np.array([5, 5, 5, 6, 5, 5, 5]), 4)
    protocol = Protocol("test", faces, ListedPairs.of([0, 1, 0], [1, 2, 3]), templates)

    results = evaluate(protocol, embeddings=vectors, threshold=0.8, worst=5)

    assert [(p.a, p.b, p.score) for p in results.worst.false_non_matches] == [(1, 4, pytest.approx(0.5**0.5))]
    assert results.worst.false_matches[0].score == pytest.approx(1.4 * 0.5**0.5)
    assert (results.overall.at_threshold.fnmr, results.overall.failed_to_acquire) == (1, 1 / 3)
    covariates = results.systems[results.primary].covariates
    assert [(part.value, part.genuine) for part in covariates["indoor"]] == [("no", 1), ("unknown", 1)]
    assert [(part.value, part.genuine) for part in covariates["yaw_difference"]] == [
        ("0–15", 1),
        ("30–45", 1),
    ]


def test_templates_of_one_face_follow_their_own_numbering(table):
    of_face = np.random.default_rng(3).permutation(FACES)
    a, b = np.array(list(combinations(range(60), 2))).T
    templates = Templates(of_face, np.zeros(FACES, int), FACES)
    renumbered = Protocol("test", table, ListedPairs.of(of_face[a], of_face[b]), templates)
    direct = Protocol("test", table, ListedPairs.of(a, b))
    assert same(evaluate(direct, fmr=0.01, worst=3, default_slices=False), renumbered, default_slices=False)


def test_bins_and_crossings_that_are_asked_for_lose_no_pair(table):
    measured = {"yaw": np.zeros(FACES), "roll": np.zeros(FACES)}
    by = ["Yaw:10:40:60", "gender,indoor", "roll"]
    results = evaluate(Protocol("test", replace(table, measured=measured)), by=by, default_slices=False)
    covariates = results.systems["x"].covariates
    assert [part.value for part in covariates["yaw"]] == ["below 10", "10–40", "40–60", "above 60", "unknown"]
    mean = np.abs(table.covariates["yaw"])[[A, B]].mean(axis=0)
    assert covariates["yaw"][2].genuine + covariates["yaw"][2].impostor == ((mean >= 40) & (mean <= 60)).sum()
    assert [parts[0].estimated for parts in covariates.values()] == [False, False, True]
    for parts in covariates.values():
        assert sum(part.genuine + part.impostor for part in parts) == len(A)


def test_estimated_yaw_has_bins_of_thirty_degrees(table):
    estimated = replace(table, covariates={}, measured={"yaw": table.covariates["yaw"] * 1.2})
    parts = evaluate(Protocol("test", estimated), intervals=False).systems["x"].covariates["yaw_difference"]
    assert [part.value for part in parts] == ["0–30", "30–60", "60–90", "unknown"]
    assert all(part.estimated and part.at_threshold.fmr_interval is None for part in parts)


def test_degradation_has_bins_though_most_faces_have_none(table):
    measured = {"degradation": np.where(np.arange(FACES) % 20, 0, 0.7)}
    results = evaluate(Protocol("test", replace(table, measured=measured)), by="degradation", intervals=False)
    assert [part.value for part in results.systems["x"].covariates["degradation"]] == ["0–0.1", "0.3–1"]


def test_files_of_embeddings_are_named_by_their_stems(table, tmp_path):
    for name, vectors in table.embeddings.items():
        np.save(tmp_path / f"{name}.npy", np.asfortranarray(vectors, np.float64))
    plain = replace(table, embeddings={}, detection_scores=np.full(FACES, np.nan, np.float32))
    files = evaluate(Protocol("test", plain), embeddings=sorted(tmp_path.iterdir()), default_slices=False)
    arrays = evaluate(Protocol("test", table), fusion=Fusion(), default_slices=False)
    assert files.to_json() == arrays.to_json()


def test_files_of_one_name_show_no_more_of_their_paths_than_tells_them_apart(table, tmp_path):
    files = [tmp_path / "client" / name for name in ("old/e.npy", "new/e.npy", "new/fusion.npy", "new/x.npy")]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, table.embeddings["x"])
    results = evaluate(Protocol("test", table), embeddings=files, default_slices=False, intervals=False)
    assert list(results.systems) == ["old/e.npy", "new/e.npy", "fusion.npy", "x", "fusion"]
    assert "client" not in json.dumps(results.to_json())


def test_what_a_notebook_has_at_hand_is_taken_or_named(table):
    class Tensor:
        def __array__(self, dtype=None, copy=None):
            return table.embeddings["x"]

    options = {"fars": 0.01, "default_slices": False}
    found = evaluate(Protocol("test", table), embeddings=Tensor(), **options).overall
    expected = evaluate(Protocol("test", table), embeddings=table.embeddings["x"], **options).overall
    assert (found.tar_at_far, found.tar_at_far[0].far) == (expected.tar_at_far, 0.01)
    with pytest.raises(InputError, match="not list"):
        evaluate(Protocol("test", table), embeddings=table.embeddings["x"].tolist())
    with pytest.raises(InputError, match=r"facecov\.protocols\.scores"):
        evaluate("scores.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.zeros((3, 4)), "3 rows, but the protocol has 240 faces"),
        (np.zeros(FACES), "a matrix of numbers"),
        (np.full((FACES, 2), None), "not a whole .npy file"),
        (b"", "not a whole .npy file"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_of_embeddings_is_named(table, tmp_path, content, message):
    path = tmp_path / "mine.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(InputError, match=f"mine.npy: .*{message}"):
        evaluate(Protocol("test", table), embeddings=path)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "camera"}, "no such column. The columns are: yaw, gender"),
        ({"by": "sharpness"}, "no such column"),
        ({"by": "gender_difference"}, "holds categories"),
        ({"by": "yaw:30:10"}, "rising edges"),
        ({"by": ",".join(["gender"] * 5)}, "the limit is 500"),
        ({"fmr": 0}, "between 0 and 1"),
        ({"threshold": float("nan")}, "finite"),
        ({"fmr": 0.1, "threshold": 0.5}, "not both"),
        ({"pack_threshold": True}, "only a pack"),
        ({"embeddings": np.ones((FACES, 2)), "model": "default"}, "cannot have a model"),
    ],
)
def test_impossible_requests_are_refused(table, keywords, message):
    with pytest.raises(InputError, match=message):
        evaluate(Protocol("test", table), **keywords)


@pytest.mark.parametrize(
    ("a", "message"), [([], "no pairs"), ([FACES], "out of range"), ([-1], "out of range")]
)
def test_bad_pairs_are_refused(table, a, message):
    with pytest.raises(InputError, match=message):
        evaluate(Protocol("test", table, ListedPairs.of(a, [0] * len(a))))


@pytest.mark.parametrize(
    ("subjects", "vectors", "rates"),
    [
        ("aabb", np.zeros((4, 2)), (None, 1)),
        ("aabb", np.ones((4, 2)), (1, 0)),
        ("aaaa", np.ones((4, 2)), (None, 0)),
        ("abcd", np.eye(4), (0, None)),
    ],
)
def test_degenerate_data_gives_nulls_and_no_warning(subjects, vectors, rates):
    covariates = {"yaw": np.full(4, np.nan), "roll": np.ones(4), "gender": np.array(list("fmfm"), object)}
    faces = FaceTable.pending(list("0123"), list(subjects), covariates=covariates)
    faces.detection_scores[:] = 0.9
    protocol = Protocol("test", faces, ListedPairs.of(*np.triu_indices(4, 1), [0, 1] * 3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = evaluate(protocol, embeddings=vectors, threshold=0.5, worst=1, sensitivity=True)
    json.dumps(results.to_json(), allow_nan=False)
    assert (results.overall.at_threshold.fmr, results.overall.at_threshold.fnmr) == rates
