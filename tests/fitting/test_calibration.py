from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecov.errors import InputError
from facecov.fitting import calibrate
from facecov.fitting.calibration import supported_fmrs
from facecov.fitting.people import People
from facecov.models.pack import Fusion
from facecov.scoring import Scorer
from support.populations import pack_of, population
from support.sorted_roc import threshold_at

PACK = pack_of("net")


def people_with(sizes):
    return People(np.arange(sum(sizes)), np.array(sizes))


def test_thresholds_are_those_of_a_full_sort_of_the_fused_scores():
    pack = replace(pack_of("a", "b"), fusion=Fusion(0.86, 0.7))
    table = population(pack, 150, 4, doubtful=0.2)
    table.statuses[::50] = "no-face"
    a, b = np.triu_indices(len(table), 1)
    scores, genuine = Scorer.for_pack(pack, table).score(a, b)[-1], table.subjects[a] == table.subjects[b]
    found = calibrate(pack, table, "made up").calibration
    assert list(found.thresholds) == [0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002]
    assert found.thresholds == {fmr: threshold_at(scores, genuine, fmr) for fmr in found.thresholds}
    assert found.impostor_pairs == np.count_nonzero(~genuine & np.isfinite(scores))
    calibrated = pack.with_calibration(found)
    assert calibrated.threshold(table.signature, 1e-3) == found.thresholds[1e-3]
    with pytest.raises(InputError, match=r"down to FMR 0\.0002"):
        calibrated.threshold(table.signature, 1e-4)


def test_a_threshold_holds_on_other_people():
    thresholds = calibrate(PACK, population(PACK, 1000, 2), "made up").calibration.thresholds
    others = population(PACK, 2000, 1, seed=1).embeddings["net"]
    impostor = (others @ others.T)[np.triu_indices(len(others), 1)]
    for fmr in (1e-3, 1e-4):
        assert 1 / 1.5 < np.mean(impostor >= thresholds[fmr]) / fmr < 1.5


@pytest.mark.parametrize(
    ("sizes", "lowest"),
    [
        ([5] * 20, 1e-2),
        ([5] * 50, 1e-3),
        ([5] * 160, 1e-4),
        ([1] * 800, 1e-4),
        ([1000] * 16, 1e-2),
        ([9], None),
    ],
)
def test_the_reach_depends_on_people_as_well_as_pairs(sizes, lowest):
    assert min(supported_fmrs(people_with(sizes)), default=None) == lowest


def test_too_few_people_and_foreign_embeddings_are_refused():
    with pytest.raises(InputError, match="tiny: 400 usable faces of 8 people are too few"):
        calibrate(PACK, population(PACK, 8, 50), "tiny")
    with pytest.raises(InputError, match="networks other, not net"):
        calibrate(PACK, population(pack_of("other")), "theirs")
    with pytest.raises(InputError, match="no pack made"):
        calibrate(PACK, replace(population(PACK), signature=None), "theirs")


@given(st.lists(st.integers(1, 9), min_size=1, max_size=40), st.floats(0.1, 0.9), st.integers(0, 99))
def test_dividing_and_sampling_keep_each_face_with_its_person(sizes, share, seed):
    everyone, random = people_with(sizes), np.random.default_rng(seed)
    first, second = everyone.divide(share, random)
    assert abs(len(first) - share * len(sizes)) <= 1
    assert sorted(first.joined(second).rows) == list(everyone.rows)
    assert not set(everyone.person[first.rows]) & set(everyone.person[second.rows])
    assert list(everyone.without(first).rows) == list(second.rows)
    sample = everyone.sample(30, 3, random)
    assert len(set(sample.rows)) == sample.sizes.sum() <= 30
    assert sample.sizes.max() <= 3
    assert list(np.unique(everyone.person[sample.rows], return_inverse=True)[1]) == list(sample.person)
