import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from facecov import FacecovError, InputError
from facecov.evaluation.roc import Block, Layout, RocAccumulator, exact_roc, tally
from facecov.evaluation.roc.blocks import Replay
from facecov.evaluation.roc.exact import Targets, measure
from support.sorted_roc import errors_at, sorted_eer, threshold_at

FARS = (0.5, 0.29, 0.1, 0.01, 1e-3)
SHAPES = {
    "cosines": lambda x: np.tanh(x / 4).astype(np.float32),
    "beyond the bins": lambda x: x.astype(np.float32),
    "ties": lambda x: np.round(x).astype(np.float32) / 4,
    "constant": lambda x: np.zeros(x.shape, np.float32),
    "last digits": lambda x: 1000 + x * 1e-12,
    "huge": lambda x: np.sign(x) * 10 ** np.minimum(60 * np.abs(x), 300),
    "tiny": lambda x: x * 1e-320,
}
LAYOUT = Layout(2, (3, 2))


def draw(seed, shape, pairs):
    rng = np.random.default_rng(seed)
    genuine = rng.random(pairs) < 0.3
    genuine[0] = False
    scores = SHAPES[shape](rng.normal(size=(2, pairs)) + 1.5 * genuine)
    scores[:, 1:][rng.random((2, pairs - 1)) < 0.03] = np.nan
    return scores, genuine, [rng.integers(size + 1, size=pairs) for size in LAYOUT.slices]


def in_blocks(scores, genuine, labels, order, count):
    return [
        Block.of(scores[:, rows], genuine[rows], [column[rows] for column in labels])
        for rows in np.array_split(order, count)
    ]


def assert_equal_to_a_sort(measured, scores, genuine, labels):
    for values, partitions in zip(scores, measured, strict=True):
        common = threshold_at(values, genuine, 0.05)
        for column, slices in zip([np.zeros(len(genuine)), *labels], partitions, strict=True):
            for index, found in enumerate(slices):
                own = values[column == index], genuine[column == index]
                points = [(found.at_threshold, common)]
                for far, point in found.at_far.items():
                    assert (point is None) == (far * found.roc.impostor_acquired < 1 - 1e-9)
                    points += [(point, threshold_at(*own, far))] if point else []
                for point, threshold in points:
                    assert point.threshold == threshold
                    assert (point.false_matches, point.false_non_matches) == errors_at(*own, threshold)
                assert (found.roc.genuine, found.roc.impostor) == (own[1].sum(), (~own[1]).sum())
                if found.roc.eer is not None:
                    assert abs(found.roc.eer - sorted_eer(*own)) <= found.roc.eer_bound + 1e-12


@given(st.integers(0, 2**32), st.sampled_from(sorted(SHAPES)), st.integers(1, 3000), st.integers(1, 3))
def test_scores_of_any_range_give_what_a_sort_gives(seed, shape, pairs, threads):
    data = draw(seed, shape, pairs)
    blocks = in_blocks(*data, np.arange(pairs), 4)
    assert_equal_to_a_sort(exact_roc(lambda: blocks, LAYOUT, fars=FARS, fmr=0.05, threads=threads), *data)


@pytest.mark.parametrize("shape", ["cosines", "beyond the bins", "ties"])
def test_the_cosine_bins_give_what_a_sort_gives(isa, shape):
    data = draw(1, shape, 5003)
    blocks = in_blocks(*data, np.arange(5003), 3)
    assert_equal_to_a_sort(measure(Replay(lambda: blocks), LAYOUT, Targets(FARS, 0.05))[0], *data)


@pytest.mark.parametrize("shape", SHAPES)
def test_crowded_windows_are_narrowed_and_stay_exact(shape, monkeypatch):
    monkeypatch.setattr(tally, "KEPT_PAIRS", 20)
    data = draw(2, shape, 2000)
    passes = []

    def blocks():
        passes.append(1)
        return in_blocks(*data, np.arange(2000), 2)

    measured, _ = measure(Replay(blocks, 2), LAYOUT, Targets(FARS, 0.05), edges=np.array([-0.1]))
    assert_equal_to_a_sort(measured, *data)
    assert 2 < len(passes) <= 10


@pytest.mark.parametrize("same_failures", [True, False])
def test_partitions_without_bins_count_each_systems_own_failures(same_failures):
    scores, genuine, labels = draw(6, "cosines", 3000)
    if same_failures:
        scores[:, np.isnan(scores).any(axis=0)] = np.nan
    blocks = in_blocks(scores, genuine, labels, np.arange(3000), 3)
    measured = exact_roc(lambda: blocks, replace(LAYOUT, rates_only=frozenset({1, 2})), fmr=0.05)
    for values, partitions in zip(scores, measured, strict=True):
        for column, slices in zip(labels, partitions[1:], strict=True):
            for index, found in enumerate(slices):
                own, failed = genuine[column == index], np.isnan(values[column == index])
                assert (found.roc.genuine, found.roc.impostor) == (own.sum(), (~own).sum())
                assert found.roc.failed_genuine == (own & failed).sum()
                assert found.roc.failed_impostor == (~own & failed).sum()


def test_large_tables_add_up_and_pickle():
    block = Block.of(np.float32([0.9, 0.1, 0.2]), [1, 0, 0])
    accumulator = RocAccumulator()
    accumulator.add(block)
    total = pickle.loads(pickle.dumps(accumulator)) + accumulator
    total.add(block)
    assert (total.roc().genuine, total.roc().impostor, accumulator.roc().impostor) == (3, 6, 2)


def test_ties_do_not_overstate_tar():
    block = Block.of([0.9, 0.8, 0.5, 0.5, 0.5] + [0.1] * 9, [1] * 4 + [0] * 10)
    overall = exact_roc(lambda: [block], fars=[0.1, 0.06], fmr=0.06)[0][0][0]
    assert (overall.at_threshold.tar, overall.at_threshold.false_matches) == (0.5, 0)
    assert overall.at_far[0.06] is None
    assert overall.at_far[0.1].tar == 1


def test_the_allowed_false_matches_are_counted_in_decimal():
    block = Block.of(np.arange(101), [0] * 100 + [1])
    assert exact_roc(lambda: [block], fars=[0.29])[0][0][0].at_far[0.29].false_matches == 29


def test_a_score_equal_to_a_given_threshold_matches():
    block = Block.of([0.5, 0.5, 0.4, 0.4], [0, 1, 0, 1])
    point = exact_roc(lambda: [block], threshold=0.5)[0][0][0].at_threshold
    assert (point.threshold, point.false_matches, point.false_non_matches) == (0.5, 1, 1)


@pytest.mark.parametrize("shape", ["cosines", "huge"])
def test_auc_and_eer_are_within_1e_5_and_curve_points_are_exact(shape):
    rng = np.random.default_rng(3)
    genuine = rng.random(400_000) < 0.2
    scores = SHAPES[shape]((rng.normal(size=len(genuine)) + 1.5 * genuine) / 2)
    if shape == "cosines":
        accumulator = RocAccumulator()
        accumulator.add(Block.of(scores, genuine))
        roc = accumulator.roc()
    else:
        roc = exact_roc(lambda: [Block.of(scores, genuine)])[0][0][0].roc
    assert abs(roc.auc - roc_auc_score(genuine, scores)) <= roc.auc_bound + 1e-12 <= 1e-5
    assert abs(roc.eer - sorted_eer(scores, genuine)) <= roc.eer_bound + 1e-12 <= 1e-5
    for far, tar, threshold in zip(roc.curve.far, roc.curve.tar, roc.curve.threshold, strict=True):
        false_matches, misses = errors_at(scores, genuine, threshold)
        assert (far, tar) == (false_matches / roc.impostor, (roc.genuine - misses) / roc.genuine)


def test_accumulators_add_up_and_pickle_whatever_the_order():
    data = draw(4, "cosines", 4000)
    whole, *parts = (RocAccumulator(LAYOUT, np.linspace(-1, 1, 999)) for _ in range(3))
    whole.add(*in_blocks(*data, np.arange(4000), 1))
    shuffled = in_blocks(*data, np.random.default_rng(0).permutation(4000), 2)
    for part, block in zip(parts, shuffled, strict=True):
        part.add(block)

    total = pickle.loads(pickle.dumps(parts[0])) + parts[1]
    parts[0] + parts[1]

    assert parts[0].roc().genuine == shuffled[0].genuine.sum()
    for where in [(0, 0, 0), (1, 1, 2), (0, 2, 1)]:
        np.testing.assert_equal(vars(total.histogram(*where)), vars(whole.histogram(*where)))
    with pytest.raises(ValueError, match="same layout"):
        whole + RocAccumulator(LAYOUT)


def test_bad_blocks_are_refused_and_leave_no_trace():
    accumulator = RocAccumulator(Layout(1, (2,)))
    for scores, genuine, labels in [
        ([0.1], [1], []),
        ([0.1], [1], [[3]]),
        ([0.1], [1], [[-1]]),
        ([0.1], [-1], [[0]]),
        ([0.1, 0.2], [1], [[0]]),
        ([[0.1], [0.2]], [1], [[0]]),
    ]:
        with pytest.raises(ValueError, match=r"needs|must"):
            accumulator.add(Block.of(scores, genuine, labels))
    assert accumulator.roc().genuine == 0


def test_a_stream_that_cannot_be_replayed_is_an_error():
    rng = np.random.default_rng(5)
    with pytest.raises(FacecovError, match="changed"):
        exact_roc(lambda: [Block.of(rng.normal(size=999), np.arange(999) < 99)])
    with pytest.raises(InputError, match="no acquired impostor"):
        exact_roc(lambda: [Block.of([0.5], [1])])


def test_counts_beyond_sixteen_bits_add_up():
    def accumulator(pairs):
        one = RocAccumulator(Layout(slices=(1,)))
        one.add(Block.of(np.full(pairs, 0.25, np.float32), np.zeros(pairs, bool), [np.zeros(pairs)]))
        return one

    total = accumulator(40_000) + accumulator(2**17 - 40_000)
    assert [total.histogram(0, partition).impostor.tolist() for partition in (0, 1)] == [[2**17]] * 2
