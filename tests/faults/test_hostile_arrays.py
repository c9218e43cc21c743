"""Every function of the extension, on arrays that no caller should pass. .ci/sanitize runs this file too.

Each case builds a valid call. Spoiling it must give an exception or a result, never a stray access.
"""

import io
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facecov import _core
from facecov._core import align, cascade, pairs, roc, score
from facecov.evaluation.roc.accumulator import RocAccumulator
from facecov.evaluation.roc.blocks import Block

REFUSALS = (ValueError, IndexError, TypeError)
SIZES = st.sampled_from([0, 1, 2, 3, 15, 16, 17, 33, 130, 1025])
SEEDS = st.integers(0, 2**32)
FACES, SLICES, BINS = 5, 3, 8
EXTREMES = (np.nan, np.inf, -np.inf, 0.0, 1e-310, 1e-40, 1e-14, 1e14, 3e38, -3e38, 1e308, -1e308)


class Draw:
    """The ingredients of a valid call on `count` items."""

    def __init__(self, seed, count):
        self.random, self.count = np.random.default_rng(seed), count

    def reals(self, *shape, dtype=np.float32):
        return self.random.uniform(-1, 1, shape).astype(dtype)

    def below(self, limit, dtype=np.int32, shape=None):
        return self.random.integers(limit, size=self.count if shape is None else shape).astype(dtype)

    def rows(self):
        return [self.below(FACES), self.below(FACES)]

    def labels(self, shape=None):
        return self.below(SLICES, np.uint16, shape)

    def scored(self, dtype):
        return [self.reals(self.count, dtype=dtype), self.below(2, bool)]

    def subjects(self):
        return (*self.rows(), self.below(2**32, np.uint32, FACES) | 1, 4, 8)

    def warp(self):
        images = [self.below(256, np.uint8, (*self.below(40, shape=2), 3)) for _ in range(2)]
        transforms = self.reals(2, 2, 3, dtype=float) * 10.0 ** self.random.integers(-3, 3, (2, 1, 3))
        return [images, transforms, np.zeros((4, 3, self.count % 200, 3), np.uint8)]

    def outputs(self, *widths):
        return [self.reals(2, self.count % 131, width) for width in widths for _ in range(3)]

    def errors(self, dtype, cells=np.int64):
        tops, bottoms = np.tile([0.1, np.inf], SLICES), np.tile([0.0, np.inf], SLICES)
        threshold_bins = [np.arange(0, 2 * SLICES + 1, 2), tops, bottoms]
        tables = [counts(2 * SLICES, 2), counts(2 * SLICES, 16).astype(cells)]
        return [[*self.scored(dtype), -0.2, 0.3, self.subjects()], self.labels(), *threshold_bins, *tables]


def counts(*shape):
    return np.zeros(shape, np.int64)


def histograms(rows):
    return [np.zeros((rows, 2, BINS + 1), dtype) for dtype in (np.uint16, np.uint32)]


def out(size):
    return np.zeros(size, np.float32)


def warp(images, transforms, canvas):
    align.warp(images, transforms, canvas, mirror=True, threads=2)


def search(sizes, boxes, counts, faces, photo):
    """Every view shows the same faces."""
    options = {"assume_face": False, "aligned": False, "trim": True, "most_pixels": 1}
    searches = cascade.Searches(sizes, boxes, "dominant", **options)
    while searches.views()[0]:
        searches.answer(counts, faces)
    return searches.outcomes(), searches.faces(photo)


def pair_list(rows, a, b, threads, start, stop):
    listed = pairs.PairList(rows)
    listed.add(a, b)
    listed.sort(threads)
    return listed.read(start, stop)


def count_errors(block, *arguments):
    return roc.CandidateErrors(*block).count_errors(*arguments)


# fmt: off
CASES = {
    "fit_similarity": (align.fit_similarity, lambda d: [
        d.reals(d.count, 5, 2, dtype=float), d.reals(5, 2, dtype=float)]),
    "decode": (partial(cascade.decode, "yunet"), lambda d: [d.outputs(1, 1, 4, 10), 64]),
    "decode, best rows": (partial(cascade.decode, "scrfd"), lambda d: [
        [*d.outputs(1, 4, 10), *d.reals(3, 2, d.count % 131)], 64]),
    "same_face": (cascade.same_face, lambda d: [0.0, 9.0, 2.0, 8.0]),
    "view_transform": (cascade.view_transform, lambda d: [3.0, 2.0, 30.0, 64]),
    "Searches": (search, lambda d: [
        1 + d.below(300, shape=(2, 2)), np.array([[np.nan] * 4, [9, 9, 50, 50]]), 1 + d.below(2, np.int64, 1),
        abs(d.reals(2, 16, dtype=float)) * [1, *[64] * 15], 1]),
    "warp": (warp, Draw.warp),
    "norms": (score.norms, lambda d: [d.reals(FACES, d.count), 2]),
    "project": (score.project, lambda d: [d.reals(d.count, 19), d.reals(d.count % 131, 19), 2]),
    "cosines": (score.cosines, lambda d: [
        d.reals(FACES, d.count % 131), d.reals(FACES), *d.rows(), out(d.count), 2]),
    "cosine_tile": (score.cosine_tile, lambda d: [
        d.reals(d.count + 3, d.count % 37), d.reals(d.count + 3), (1, 3), (0, d.count), out(2 * d.count)]),
    "fuse": (score.fuse, lambda d: [
        d.reals(2, d.count), d.reals(2), d.reals(FACES), *d.rows(), 0.5, 0.9, out(d.count), 2]),
    "PairList": (pair_list, lambda d: [FACES, *d.rows(), 2, 0, d.count]),
    "label_categories": (pairs.label_categories, lambda d: [
        d.labels(FACES), d.labels((SLICES, SLICES)), *d.rows()]),
    "label_numbers": (pairs.label_numbers, lambda d: [
        d.reals(FACES, dtype=float), pairs.PairValue(d.count % 3), np.array([0, 0.5]),
        d.labels(4), *d.rows()]),
    "cross": (pairs.cross, lambda d: [d.labels(), d.labels(), d.labels((SLICES, SLICES))]),
    "gather": (pairs.gather, lambda d: [d.below(9, shape=FACES), d.below(FACES)]),
    "place_cosines": (roc.place_cosines, lambda d: [*d.scored(np.float32), BINS]),
    "place_scores": (roc.place_scores, lambda d: [*d.scored(float), np.array([-np.inf, -0.5, 0, 0.5])]),
    "count_places": (roc.count_places, lambda d: [
        d.below(2 * BINS, np.uint32), d.labels(), 0, *histograms(SLICES + 1)]),
    "count_places, unlabelled": (roc.count_places, lambda d: [
        d.below(2 * BINS, np.uint32), None, 0, *histograms(2)]),
    "count_subjects": (roc.count_subjects, lambda d: [
        d.below(2, bool), d.labels(), d.subjects(), np.zeros((SLICES + 1, FACES), bool),
        counts(SLICES + 1, 16)]),
    "count_subjects, unlabelled": (roc.count_subjects, lambda d: [
        d.below(2, bool), None, d.subjects(), np.zeros((2, FACES), bool), counts(2, 16)]),
    "CandidateErrors": (count_errors, lambda d: d.errors(np.float32, np.int32)),
    "CandidateErrors, doubles": (count_errors, lambda d: d.errors(float)),
}
# fmt: on


def strided(array, random):
    return np.repeat(array, 2, axis=0)[::2]


def backwards(array, random):
    return np.flip(np.flip(array).copy())


def transposed(array, random):
    return np.asfortranarray(array)


def misaligned(array, random):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


def byte_swapped(array, random):
    return array.astype(array.dtype.newbyteorder())


def read_only(array, random):
    return np.broadcast_to(array, array.shape)


def extreme(array, random):
    if array.dtype.kind == "f":
        values = EXTREMES
    else:
        limits = np.iinfo(np.uint8 if array.dtype == bool else array.dtype)
        most = min(limits.max, 2**62)  # a counter must have room to count
        values = (
            max(limits.min, -most),
            most,
            max(limits.min, -1),
            0,
            SLICES,
            SLICES + 1,
            FACES,
            2 * BINS + 2,
        )
    with np.errstate(over="ignore"):
        replacements = random.choice(np.array(values), array.shape if random.random() < 0.5 else None)
        chosen = random.random(array.shape) < random.choice([0.05, 0.5, 1])
        return np.where(chosen, np.asarray(replacements).astype(array.dtype), array)


def reshaped(array, random):
    shape = list(array.shape)
    if shape:
        axis = random.integers(len(shape))
        shape[axis] = random.choice([0, 1, max(shape[axis] - 1, 0), shape[axis] + 1])
    return np.resize(array, [shape, shape, shape, shape[1:], [*shape, 1]][random.integers(5)])


def retyped(array, random):
    with np.errstate(all="ignore"):
        return array.astype(random.choice(["f2", "f4", "f8", "i1", "i4", "i8", "u8", "?"]))


LAYOUTS = (strided, backwards, transposed, misaligned, byte_swapped, read_only)


def spoil(value, how, random):
    """`value` with one of its parts changed."""
    if isinstance(value, list | tuple):
        chosen = random.integers(len(value))
        return type(value)(spoil(x, how, random) if at == chosen else x for at, x in enumerate(value))
    if isinstance(value, np.ndarray):
        return how(value, random) if value.ndim else value
    if how in LAYOUTS:
        return value
    if isinstance(value, int):
        return random.choice(np.array([-1, 0, 1, 3, 32, value + 1, 2**31, 2**32, 2**62, 2**64 - 1], object))
    return float(random.choice(EXTREMES)) if isinstance(value, float) else None


def contents(value):
    if isinstance(value, list | tuple):
        return [contents(item) for item in value]
    return np.array(value) if isinstance(value, np.ndarray) else value


def test_every_function_has_a_case():
    public = {
        name for module in (align, cascade, pairs, roc, score) for name in dir(module) if name[0] != "_"
    }
    assert public - {"PairValue", "SMALLEST_FACE"} == {name.partition(",")[0] for name in CASES}
    with pytest.raises(ValueError, match="mmx"):
        _core.isa.select("mmx")


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=10)
@given(seed=SEEDS, count=SIZES)
def test_another_layout_gives_the_same_result_or_is_refused(isa, name, seed, count):
    function, arguments = CASES[name]
    plain = arguments(Draw(seed, count))
    expected = [function(*plain), plain]  # some results are written into an argument
    for how in LAYOUTS:
        draw = Draw(seed, count)
        moved = spoil(arguments(draw), how, draw.random)
        try:
            result = function(*moved)
        except REFUSALS:
            continue
        np.testing.assert_equal(contents([result, moved]), expected)


@pytest.mark.parametrize("name", CASES)
def test_hostile_values_and_shapes_are_computed_or_refused(isa, name):
    function, arguments = CASES[name]
    refused = []
    for seed in range(300):
        draw = Draw(seed, [0, 1, 3, 17, 130][seed % 5])
        spoilt = arguments(draw)
        for how in draw.random.choice([extreme, extreme, reshaped, retyped, misaligned], 1 + seed % 2):
            spoilt = spoil(spoilt, how, draw.random)
        try:
            function(*spoilt)
            refused.append(False)
        except REFUSALS:
            refused.append(True)
    has_checks = name != "same_face"  # any four numbers will do
    assert has_checks <= sum(refused) < len(refused), "both the checks and the kernel must have been reached"


@pytest.mark.parametrize("row", [-1, FACES, 2**31 - 1, -(2**31)])
@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("cosines", 2),
        ("fuse", 4),
        ("PairList", 1),
        ("label_categories", 3),
        ("label_numbers", 4),
        ("gather", 1),
    ],
)
def test_a_row_out_of_range_is_refused(name, place, row):
    function, arguments = CASES[name]
    spoilt = arguments(Draw(0, 100))
    spoilt[place][-1] = row
    with pytest.raises(IndexError):
        function(*spoilt)


@pytest.mark.parametrize("value", [7.0, np.nan, np.inf, 1e308])
def test_coinciding_or_infinite_landmarks_give_no_crop(isa, value):
    template = np.array([[38, 52], [74, 52], [56, 72], [42, 92], [71, 92.0]])
    transform = align.fit_similarity(np.full((1, 5, 2), value), template)
    with pytest.raises(ValueError, match="singular or not finite"):
        align.warp([np.ones((9, 9, 3), np.uint8)], transform, np.zeros((1, 112, 112, 3), np.uint8))


def test_a_huge_image_is_read_only_where_the_crop_lies(isa):
    image = np.broadcast_to(np.uint8(9), (2**30, 2**30, 3))
    crop = np.zeros((1, 16, 16, 3), np.uint8)
    align.warp([image], [[[1, 0, -(2.0**29)], [0, 1, -(2.0**29)]]], crop)
    assert (crop == 9).all()
    with pytest.raises(ValueError, match="too many pixels"):
        align.warp([image], [[[1e-8, 0, 0], [0, 1e-8, 0]]], crop)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_the_classes_have_no_pickled_state_to_spoil(protocol):
    for held in (pairs.PairList(FACES), roc.CandidateErrors(*Draw(0, 3).scored(float), 0, 0, None)):
        with pytest.raises(TypeError):
            pickle.dumps(held, protocol)


@pytest.mark.parametrize("shape", [(0, 2, 9), (2, 2, 0), (2, 2, 1), (2, 1, 9), (18,)])
def test_an_accumulator_whose_pickled_counts_are_spoilt_refuses_scores(shape):
    class Spoiler(pickle.Pickler):
        def reducer_override(self, value):
            is_counts = isinstance(value, np.ndarray) and value.dtype.kind == "u"
            return (np.zeros, (shape, value.dtype)) if is_counts else NotImplemented

    Spoiler(stream := io.BytesIO()).dump(RocAccumulator(edges=np.linspace(-1, 1, 7)))
    with pytest.raises(REFUSALS):
        pickle.loads(stream.getvalue()).add(Block.of(*Draw(0, 100).scored(np.float32)))
