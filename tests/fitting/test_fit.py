from dataclasses import replace

import numpy as np
import pytest

from facecov.errors import InputError
from facecov.faces.table import FaceTable
from facecov.fitting import fit
from facecov.models.pack import Calibration
from facecov.models.subjects import subject_hashes
from support.populations import pack_of, population

ONE, TWO = pack_of("net"), pack_of("a", "b")


@pytest.fixture(scope="module")
def table():
    return population(ONE, noise=0.9, nuisance=5)


@pytest.fixture(scope="module")
def fitted(table):
    return fit(ONE, table, threads=1)


def digest(fitted, table):
    return fitted.pack.scoring_digest(table.signature)


def test_a_step_that_helps_is_kept_and_shown_on_unseen_people(fitted, table):
    plain, projected = fitted.steps[:2]
    assert projected.verdict == "kept"
    assert projected.tar > plain.tar + 0.2
    assert fitted.pack.networks[0].tpe is projected.pack.networks[0].tpe
    assert fitted.thresholds["float"].points[fitted.far].tar == projected.tar
    assert fitted.pack.fitted_subjects == subject_hashes(table.subjects)


def test_no_step_sees_the_people_of_the_thresholds(fitted, table):
    parts = [set(table.subjects[part.rows]) for part in vars(fitted.split).values()]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 120
    vectors = table.embeddings["net"].copy()
    vectors[fitted.split.calibrating.rows] = vectors[fitted.split.calibrating.rows][:, ::-1]
    changed = fit(ONE, replace(table, embeddings={"net": vectors}), threads=1)
    assert digest(changed, table) == digest(fitted, table)
    assert changed.pack.calibrations != fitted.pack.calibrations


def test_the_seed_alone_decides(fitted, table):
    shuffled = table.take(np.random.default_rng(0).permutation(len(table)))
    assert fit(ONE, shuffled, threads=2).pack.calibrations == fitted.pack.calibrations
    assert digest(fit(ONE, table, seed=1, threads=1), table) != digest(fitted, table)


def test_steps_that_do_not_help_are_dropped_and_an_earlier_fit_is_forgotten(fitted):
    table = population(ONE)
    again = fit(fitted.pack, table, threads=1)
    assert "kept" not in [step.verdict for step in again.steps]
    assert digest(again, table) == ONE.scoring_digest(table.signature)
    assert len(again.pack.calibrations) == 1


@pytest.mark.parametrize(("noise", "least", "most"), [((1.7, 1.7), 0.3, 0.7), ((9, 1.4), 0, 0.2)])
def test_weights_follow_the_networks_worth(noise, least, most):
    fitted = fit(TWO, population(TWO, noise=noise), threads=1)
    assert least <= fitted.pack.networks[0].weight <= most
    assert (
        fitted.thresholds["float"].points[fitted.far].tar
        >= max(step.tar for step in fitted.steps[:4:2]) - 0.01
    )


def test_thr_is_fitted_to_the_detectors_own_scale():
    fitted = fit(ONE, population(ONE, 120, 14, noise=0.9, doubtful=0.35), threads=1)
    paper, own = fitted.steps[-2:]
    assert own.verdict == "kept"
    assert own.tar > paper.tar + 0.02
    assert 0.8 < fitted.pack.fusion.thr < 0.91
    assert fitted.pack.fusion.alpha < 1


def test_the_thresholds_get_more_than_half_where_that_reaches_the_verifiers_default():
    fitted = fit(ONE, population(ONE, 250, 6), threads=1)
    assert (len(fitted.split.calibrating), fitted.thresholds["float"].lowest_fmr) == (150, 1e-4)


def test_few_people_all_serve_the_thresholds_and_those_of_other_data_go():
    others = Calibration("of another setting", {1e-4: 0.4}, "other people")
    fitted = fit(ONE.with_calibration(others), population(ONE, 60), threads=1)
    assert "kept" not in [step.verdict for step in fitted.steps]
    assert [found.subjects for found in fitted.pack.calibrations] == [60]


def test_few_people_teach_a_tpe_and_still_give_thresholds_that_hold_on_others():
    ours, others = (population(ONE, size, noise=0.9, nuisance=5, seed=size) for size in (30, 100))
    fitted = fit(ONE, ours, threads=1)
    plain, projected = fitted.steps[:2]
    assert (projected.verdict, len(fitted.split.calibrating)) == ("kept", 30)
    assert projected.tar > plain.tar + 0.2
    vectors = others.embeddings["net"] @ fitted.pack.networks[0].tpe.T
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    impostor = (vectors @ vectors.T)[others.subjects[:, None] != others.subjects]
    assert 0.003 < np.mean(impostor >= fitted.pack.threshold(ours.signature, 0.01)) < 0.015


def test_thresholds_for_other_settings_stay_only_for_the_same_people():
    here = population(ONE, 60)
    pack = fit(ONE, here, "people", threads=1).pack
    pack = pack.with_calibration(replace(pack.calibrations[0], digest="of another setting"))
    elsewhere, fewer = replace(here, subjects=here.subjects + "'"), here.take(slice(len(here) // 2))
    refitted = [fit(pack, table, "people", threads=1).pack for table in (here, elsewhere, fewer)]
    assert [len(each.calibrations) for each in refitted] == [2, 1, 1]


def test_one_person_with_most_of_the_photos_does_not_decide():
    table = FaceTable.concatenate([population(ONE, 60), population(ONE, 1, 3000, seed=1)])
    assert fit(ONE, table, threads=1).thresholds["float"].lowest_fmr == 1e-3


def test_new_thresholds_leave_out_the_people_of_the_packs_own_fit(fitted, table):
    mixed = FaceTable.concatenate([table, population(ONE, 30, seed=1)])
    again = fit(fitted.pack, mixed, thresholds_only=True, threads=1)
    assert digest(again, table) == digest(fitted, table)
    assert again.pack.calibration(table.signature).subjects == 30
    with pytest.raises(InputError, match="too few"):
        fit(fitted.pack, table, thresholds_only=True)


def test_failed_and_broken_rows_change_nothing(fitted, table):
    broken = population(ONE, 3, 1, seed=1)
    broken.statuses[0], broken.embeddings["net"][1], broken.embeddings["net"][2] = "no-face", 0, np.nan
    with_broken = fit(ONE, FaceTable.concatenate([broken, table]), threads=1)
    assert with_broken.pack.calibrations == fitted.pack.calibrations
