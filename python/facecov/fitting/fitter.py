"""Fitting a pack to one population: who is used for what, and in which order."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from facecov._util.arrays import Indices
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
from facecov.fitting.whitening import MOST_CROSS_VALIDATED, CrossValidation
from facecov.models.pack import UNNAMED_DATA, VERIFYING_FMR, Calibration, Pack, data_label
from facecov.models.subjects import subject_hashes
from facecov.scoring import Scorer

# People with a genuine pair.
FEWEST_TO_DIVIDE = 90  # half of them learn and validate
FEWEST_TO_CROSS_VALIDATE = 12

_THRESHOLD_SHARES = (0.5, 0.6, 0.7)  # more than half only where that reaches the verifier's default FMR
_JUDGING_SHARE = 1 / 3  # of the rest
_THRESHOLD_FACES = 40_000  # more cost time, and support no lower FMR of the grid
_SHOWN_FACES = 5000  # on which each step's TAR is measured
_INT8_FACES_EACH = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """No person is in two parts. The first two are empty unless the people are divided."""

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
    across: str | None = None
    worst_group: str | None = None
    whitening: Mapping[str, float] | None = None  # each network's strength, where the fit is cross-validated


def fit(
    pack: Pack,
    table: FaceTable,
    description: str = UNNAMED_DATA,
    *,
    seed: int = 0,
    thresholds_only: bool = False,
    across: str | None = None,
    worst_group: str | None = None,
    threads: int | None = None,
) -> Fit:
    """Learn TPE and fusion on some people of a table that `pack` embedded, and thresholds on the others.

    Where the people are too few to divide, all of them serve both, by cross-validation.

    Args:
        pack: The pack to start from. It is not changed.
        table: Faces with their subjects and embeddings, as `facecov embed` writes them.
        description: Names the data in the new pack's calibration, and in messages.
        seed: Decides how the people are divided.
        thresholds_only: Keep the pack's TPE and fusion, and calibrate only its thresholds.
        across: Use only pairs that differ in this column of labels, such as ID photo against selfie.
        worst_group: Set each threshold so that every group of this column meets its FMR.
        threads: How many cores to use; by default all.

    Returns:
        The new `pack`, and the `steps` that were tried.

    Raises:
        InputError: Another pack embedded the table, or it has too few people or no such column.

    Example:
        fitted = facecov.fit(facecov.load_pack("default"), facecov.read_table("faces.parquet"))
        facecov.save_pack(fitted.pack, "ours")
    """
    calibration.embedded_signature(pack, table, description)
    check_size(table, description, across, worst_group)
    random, everyone, cores = np.random.default_rng(seed), People.of(table, across), usable_cores(threads)
    nobody, given, steps, folds = everyone.without(everyone), pack, list[FitStep](), None
    if not thresholds_only and everyone.with_pairs >= FEWEST_TO_DIVIDE:
        calibrating, rest = _divide(everyone, random)
        validation = ValidationPairs(rest.divide(_JUDGING_SHARE, random)[0], random)
        split = Split(rest.without(validation.people), validation.people, calibrating)
        pack, steps = learn(pack, table, split.learning, validation, random, threads)
    elif not thresholds_only and _can_cross_validate(pack, table, everyone):
        split = Split(nobody, nobody, _for_thresholds(everyone, random))
        folds = CrossValidation(table, split.calibrating, cores)
        pack, steps = learn(pack, table, folds, ValidationPairs(split.calibrating, random), random, threads)
    else:
        split = Split(nobody, nobody, _for_thresholds(_unseen_by(pack, table, everyone), random))
    # Thresholds for other settings may stay only while the scores and the aim are the same.
    same = not (worst_group or len(split.learning) or (folds and (_has_learned(pack) or _has_learned(given))))
    kept = _of_same_data(given, table, split.calibrating, description) if same else ()
    if not kept and (steps or not _has_learned(given)):
        given = replace(given, fitted_subjects=frozenset(), keyed_subjects=())  # no earlier fit remains
    subjects = given.fitted_subjects | subject_hashes(table.subjects[everyone.rows])
    pack = replace(pack, calibrations=kept, fitted_subjects=subjects, keyed_subjects=given.keyed_subjects)

    def scorer(pack: Pack, rows: Indices) -> Scorer:
        return folds.scorer(pack, rows) if folds else Scorer.for_pack(pack, table.take(rows), threads=cores)

    people = split.calibrating
    found = calibration.calibrate(
        pack, table, description, people, worst_group=worst_group, scorer=scorer(pack, people.rows)
    )
    shown = people.sample(_SHOWN_FACES, calibration.FACES_EACH, random)
    far = max(DEFAULT_FMR, found.lowest_fmr)

    def measured(step: FitStep) -> FitStep:
        points, _ = calibration.operating_points(scorer(step.pack, shown.rows), table, shown, [far])
        return replace(step, tar=points[far].tar)

    return Fit(
        pack=pack.with_calibration(found.calibration),
        split=split,
        steps=tuple(map(measured, steps)),
        far=far,
        thresholds={"float": found},
        reach_without_steps=min(calibration.supported_fmrs(_for_thresholds(everyone, random)), default=1),
        across=across,
        worst_group=worst_group,
        whitening=folds.strengths if folds else None,
    )


def check_size(
    table: FaceTable, description: str, across: str | None = None, worst_group: str | None = None
) -> None:
    """Refuse too few people or an unknown column, which can be done before the photos are embedded."""
    people = _for_thresholds(listed_people(table, across), np.random.default_rng(0))
    calibration.require_enough(people, description)
    if worst_group:
        calibration.fmrs_of_all_groups(table, people, worst_group)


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
    floats = fitted.thresholds["float"]
    failed = replace(table.take(floats.failures.rows), signature=quantised.signature)
    quantised = FaceTable.concatenate([quantised, failed])
    people = People.of(quantised, fitted.across)
    folds = fitted.whitening and CrossValidation(quantised, people, threads, fitted.whitening)
    found = calibration.calibrate(
        pack,
        quantised,
        floats.calibration.description,
        people,
        threads,
        worst_group=fitted.worst_group,
        scorer=folds.scorer(pack, people.rows) if folds else None,
    )
    return replace(
        fitted,
        pack=pack.with_calibration(found.calibration),
        thresholds=fitted.thresholds | {"int8": found},
    )


def _divide(everyone: People, random: np.random.Generator) -> tuple[People, People]:
    """Those for the thresholds, and those for the steps."""
    shares = (everyone.divide(share, random) for share in _THRESHOLD_SHARES)
    divisions = [(_for_thresholds(part, random), rest) for part, rest in shares]
    reaching = (
        (part, rest)
        for part, rest in divisions
        if VERIFYING_FMR in calibration.supported_fmrs(part) and rest.with_pairs >= FEWEST_TO_DIVIDE // 2
    )
    return next(reaching, divisions[0])


def _can_cross_validate(pack: Pack, table: FaceTable, everyone: People) -> bool:
    names = set(table.subjects[everyone.rows])
    if _has_learned(pack) and pack.fitted_on(names) != names:
        obstacle = f"pack {pack.name} has learned on others, and learning again needs {FEWEST_TO_DIVIDE}"
    elif np.minimum(everyone.sizes, calibration.FACES_EACH).sum() > MOST_CROSS_VALIDATED:
        obstacle = f"among so many photos TPE and fusion need {FEWEST_TO_DIVIDE}"
    elif everyone.with_pairs < FEWEST_TO_CROSS_VALIDATE:
        obstacle = f"TPE and fusion need {FEWEST_TO_CROSS_VALIDATE}"
    else:
        return True
    _log.warning("%d people have a genuine pair; %s: fitting thresholds only", everyone.with_pairs, obstacle)
    return False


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
    return people.sample(_THRESHOLD_FACES, calibration.FACES_EACH, random)
