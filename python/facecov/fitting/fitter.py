"""Fitting a pack to one population: who is used for what, and in which order."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from facecov._util.files import StrPath
from facecov._util.threads import usable_cores
from facecov.evaluation.results import DEFAULT_FMR
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.photos import aligned_crops
from facecov.faces.table import FaceTable
from facecov.fitting import calibration
from facecov.fitting.data import listed_people
from facecov.fitting.people import People
from facecov.fitting.steps import FitStep, learn
from facecov.fitting.validation import ValidationPairs
from facecov.models.pack import UNNAMED_DATA, VERIFYING_FMR, Calibration, Pack, data_label
from facecov.models.subjects import subject_hashes

FEWEST_TO_LEARN = 90  # people with two faces or more; half of them learn and validate

_THRESHOLD_SHARES = (0.5, 0.6, 0.7)  # more than half only where that reaches the verifier's default FMR
_JUDGING_SHARE = 1 / 3  # of the rest
# Beyond these, more faces cost time and support no lower FMR of the grid.
_THRESHOLD_FACES, _THRESHOLD_FACES_EACH = 40_000, 32
_SHOWN_FACES = 5000  # on which each step's TAR is measured
_INT8_FACES_EACH = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """No person is in two parts. The first two are empty where only thresholds are fitted."""

    learning: People
    judging: People
    calibrating: People


@dataclass(frozen=True)
class Fit:
    pack: Pack
    split: Split
    steps: tuple[FitStep, ...]
    far: float  # of the steps' TARs
    thresholds: dict[str, calibration.Thresholds]  # by precision
    reach_without_steps: float  # the lowest FMR that all of the people would support


def fit(
    pack: Pack,
    table: FaceTable,
    description: str = UNNAMED_DATA,
    *,
    seed: int = 0,
    thresholds_only: bool = False,
    threads: int | None = None,
) -> Fit:
    """Learn TPE and fusion on some people of a table that `pack` embedded, and thresholds on the others.

    Where the people are too few for that, all of them serve the thresholds.

    Args:
        pack: The pack to start from. It is not changed.
        table: Faces with their subjects and embeddings, as `facecov embed` writes them.
        description: Names the data in the new pack's calibration, and in messages.
        seed: Decides how the people are divided.
        thresholds_only: Keep the pack's TPE and fusion, and calibrate only its thresholds.
        threads: How many cores to use; by default all.

    Returns:
        The new `pack`, and the `steps` that were tried.

    Raises:
        InputError: Another pack embedded the table, or it has too few people.

    Example:
        fitted = facecov.fit(facecov.load_pack("default"), facecov.read_table("faces.parquet"))
        facecov.save_pack(fitted.pack, "ours")
    """
    calibration.embedded_signature(pack, table, description)
    check_size(table, description)
    random, everyone = np.random.default_rng(seed), People.of(table)
    division = None if thresholds_only else _divide(everyone, random)
    if division is None:
        nobody, steps = everyone.without(everyone), list[FitStep]()
        split = Split(nobody, nobody, _for_thresholds(_unseen_by(pack, table, everyone), random))
        pack = replace(pack, calibrations=_of_same_data(pack, table, split.calibrating, description))
    else:
        calibrating, rest = division
        validation = ValidationPairs(rest.divide(_JUDGING_SHARE, random)[0], random)
        split = Split(rest.without(validation.people), validation.people, calibrating)
        pack, steps = learn(pack, table, split.learning, validation, random, threads)
    if division is not None or not (_has_learned(pack) or pack.calibrations):
        pack = replace(pack, fitted_subjects=frozenset(), keyed_subjects=())  # no earlier fit remains
    pack = replace(pack, fitted_subjects=pack.fitted_subjects | subject_hashes(table.subjects[everyone.rows]))
    found = calibration.calibrate(pack, table, description, split.calibrating, threads)

    shown = split.calibrating.sample(_SHOWN_FACES, _THRESHOLD_FACES_EACH, random)
    far = max(DEFAULT_FMR, found.lowest_fmr)
    measured = (
        replace(step, tar=calibration.operating_points(step.pack, table, shown, [far], threads)[far].tar)
        for step in steps
    )
    reach = min(calibration.supported_fmrs(_for_thresholds(everyone, random)), default=1)
    return Fit(pack.with_calibration(found.calibration), split, tuple(measured), far, {"float": found}, reach)


def check_size(table: FaceTable, description: str) -> None:
    """Refuse too few people, which can be done before their photos are embedded."""
    calibration.require_enough(_for_thresholds(listed_people(table), np.random.default_rng(0)), description)


def add_int8(fitted: Fit, table: FaceTable, folder: StrPath, *, seed: int = 0, **settings: Any) -> Fit:
    """Quantise each network on the table's photos, and give the result thresholds of its own.

    The files are written to `folder`, for `save_pack` to copy. `settings` are keywords of `Pipeline`.
    """
    from facecov.models.int8 import MAX_CROPS, calibrate_int8  # imports onnx

    split, threads = fitted.split, usable_cores(settings.get("threads"))
    examples = split.learning if len(split.learning) else split.calibrating
    faces = table.take(examples.sample(MAX_CROPS, _INT8_FACES_EACH, np.random.default_rng(seed)).rows)
    networks = []
    for network in fitted.pack.networks:
        crops = aligned_crops(faces, network.card.face_crop)
        networks.append(
            calibrate_int8(network, crops, folder, folders=settings.get("models", ()), threads=threads)
        )
    pack = replace(fitted.pack, networks=tuple(networks))
    # The rows' landmarks skip detection, so the rule decides nothing.
    quantised = Pipeline(pack, precision="int8", **settings).embed(
        table.take(split.calibrating.rows), FaceRule()
    )
    description = fitted.thresholds["float"].calibration.description
    found = calibration.calibrate(pack, quantised, description, threads=threads)
    return replace(
        fitted,
        pack=pack.with_calibration(found.calibration),
        thresholds=fitted.thresholds | {"int8": found},
    )


def _divide(everyone: People, random: np.random.Generator) -> tuple[People, People] | None:
    """Those for the thresholds, and those for the steps."""
    if everyone.with_pairs < FEWEST_TO_LEARN:
        _log.warning(
            "TPE and fusion need %d people with two usable photos or more, and there are %d: "
            "fitting thresholds only",
            FEWEST_TO_LEARN,
            everyone.with_pairs,
        )
        return None
    shares = (everyone.divide(share, random) for share in _THRESHOLD_SHARES)
    divisions = [(_for_thresholds(part, random), rest) for part, rest in shares]
    reaching = (
        (part, rest)
        for part, rest in divisions
        if VERIFYING_FMR in calibration.supported_fmrs(part) and rest.with_pairs >= FEWEST_TO_LEARN // 2
    )
    return next(reaching, divisions[0])


def _has_learned(pack: Pack) -> bool:
    weights = {network.weight for network in pack.networks}
    return len(weights) > 1 or pack.fusion.alpha != 1 or any(each.tpe is not None for each in pack.networks)


def _unseen_by(pack: Pack, table: FaceTable, people: People) -> People:
    """Without those on whom the pack may have learned, since their scores flatter it."""
    if not _has_learned(pack):
        return people
    if keys := pack.missing_keys():
        _log.warning(
            "cannot tell whether pack %s learned on these people, since its key (%s) is not on this machine. "
            "If it did, the thresholds will allow more false matches than they state",
            pack.name,
            keys,
        )
    names = table.subjects[people.rows[people.starts]]
    seen = pack.fitted_on(names)
    unseen = people.take(np.flatnonzero([name not in seen for name in names]))
    if len(unseen) < len(people):
        _log.warning(
            "leaving out %d people: pack %s was fitted on their names", len(people) - len(unseen), pack.name
        )
    return unseen


def _of_same_data(pack: Pack, table: FaceTable, people: People, description: str) -> tuple[Calibration, ...]:
    """The thresholds for other settings that may stay. Two sites may both call their folder `people`."""
    names = set(table.subjects[people.rows])
    if pack.fitted_on(names) != names:
        return ()
    hidden = bool(pack.fitted_on([data_label(description)]))
    return tuple(
        old
        for old in pack.calibrations
        if old.description == (UNNAMED_DATA if hidden else description)
        and (old.subjects, old.impostor_pairs) == (len(people), people.impostor_pairs)
    )


def _for_thresholds(people: People, random: np.random.Generator) -> People:
    return people.sample(_THRESHOLD_FACES, _THRESHOLD_FACES_EACH, random)
