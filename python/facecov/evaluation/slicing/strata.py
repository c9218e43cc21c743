"""The strata of sampled pairs: for each column that may be held equal, which pairs are alike in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from facecov._util.arrays import Doubles, Indices, Texts
from facecov.covariates import is_score
from facecov.evaluation.results import UNKNOWN, PairSample, Rates
from facecov.evaluation.roc.sample import Drawn
from facecov.evaluation.roc.summary import ExactRoc
from facecov.evaluation.slicing.factors import Column, face_columns, numbers
from facecov.evaluation.slicing.slices import Slicing
from facecov.faces.table import FaceTable

Strata = Iterator[tuple[str, Indices]]  # a stratum of -1 is a missing value

# Brightness, quality and the detector's score depend on the skin and on the model. They are part of how
# a model fails a group, so holding them equal would explain a real gap away.
_MEASURED_CONDITIONS = ("yaw", "roll", "face_size", "sharpness")

_MOST_CATEGORIES = 50  # of a column that is not sliced; more are ids
_FACE_BINS, _PAIR_BINS = 10, 32  # finer than a slice's, or a number would still vary within its stratum
_SEPARATION = 0.8  # a column that tells genuine from impostor pairs this well is a score or a decision
_RECORDED_SHARE = 0.1  # of the errors; a rarer value may mark them by chance


def sample_faces(overall: ExactRoc, slicings: Sequence[Slicing], table: FaceTable) -> dict[Rates, PairSample]:
    """Two pairs are alike where their faces are, in either order."""
    if overall.sample is None:
        return {}
    sliced = {factor.column for slicing in slicings for factor in slicing.factors}
    labels = [name for name, values in table.covariates.items() if name in sliced or _is_condition(values)]
    columns = face_columns(table, {*labels, *set(_MEASURED_CONDITIONS).difference(table.covariates)})
    codes = {name: _face_codes(column) for name, column in columns.items()}

    def strata(drawn: Drawn) -> Strata:
        for name, of_face in codes.items():
            a, b = (of_face[drawn.fields["rows", side]] for side in (0, 1))
            low, high = np.minimum(a, b), np.maximum(a, b)
            yield name, np.where(low < 0, -1, high * (high + 1) // 2 + low)

    return {rate: _sample(drawn, slicings, dict(strata(drawn))) for rate, drawn in overall.sample.items()}


def sample_scores(
    overall: ExactRoc, slicings: Sequence[Slicing], categories: Mapping[str, Texts]
) -> dict[Rates, PairSample]:
    """`categories` are those of the protocol; its other covariates are numbers."""
    if overall.sample is None:
        return {}
    sliced = {factor.column for slicing in slicings for factor in slicing.factors}
    impostor, genuine = overall.sample["fmr"], overall.sample["fnmr"]
    strata: dict[Rates, dict[str, Indices]] = {"fmr": {}, "fnmr": {}}
    for name in (str(name) for field, name in genuine.fields if field == "covariates"):
        values = np.append(impostor.fields["covariates", name], genuine.fields["covariates", name])
        if name in categories:
            codes = np.where(np.isin(categories[name], ("", UNKNOWN))[values], -1, values).astype(np.int64)
        else:
            codes = _binned(numbers(name, values), _PAIR_BINS)
        strata_of_class = np.split(codes, [len(impostor.wrong)])
        right = strata_of_class[0][~impostor.wrong], strata_of_class[1][~genuine.wrong]
        unfit = (
            len(categories.get(name, ())) > _MOST_CATEGORIES
            or _separation(*right) > _SEPARATION
            or _records_errors(impostor, genuine, *strata_of_class)
        )
        if not is_score(name) and (name in sliced or not unfit):
            strata["fmr"][name], strata["fnmr"][name] = strata_of_class
    return {rate: _sample(drawn, slicings, strata[rate]) for rate, drawn in overall.sample.items()}


def _sample(drawn: Drawn, slicings: Sequence[Slicing], strata: Mapping[str, Indices]) -> PairSample:
    fields, failed = drawn.fields, drawn.failed
    held = {}
    for name, codes in strata.items():
        # A value that is missing because no face was found would explain every such failure.
        unmeasured, filled = failed & (codes < 0), codes + 1
        filled[unmeasured] = np.resize(filled[~drawn.wrong], unmeasured.sum())
        held[name] = filled
    return PairSample(
        wrong=drawn.wrong,
        subjects=(fields["subjects", 0], fields["subjects", 1]) if ("subjects", 0) in fields else None,
        slices={
            slicing.name: (slicing.values, fields["labels", place])
            for place, slicing in enumerate(slicings)
            if slicing.role == "slices"
        },
        strata=held,
    )


def _is_condition(values: Texts | Doubles) -> bool:
    return values.dtype != object or len(set(values.tolist())) <= _MOST_CATEGORIES


def _face_codes(column: Column) -> Indices:
    if column.categories is None:
        return _binned(np.asarray(column.data, np.float64), _FACE_BINS)
    return np.where(column.data == len(column.categories), -1, column.data.astype(np.int64))


def _binned(values: Doubles, bins: int) -> Indices:
    """By quantiles. A value that many share is a bin of its own."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.full(len(values), -1)
    quantiles = np.quantile(known, np.arange(1, bins) / bins, method="lower")
    edges, repeats = np.unique(quantiles, return_counts=True)
    edges = np.union1d(edges, np.nextafter(edges[repeats > 1], np.inf))
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))


def _records_errors(impostor: Drawn, genuine: Drawn, of_impostors: Indices, of_genuine: Indices) -> bool:
    """As a column `status` or `correct` does, which would explain every gap.

    Its value marks exactly the lowest genuine scores, and no low impostor score. A condition marks both.
    """
    scores, failed = genuine.fields["scores", 0], genuine.failed
    values, errors = np.unique(of_genuine[genuine.wrong], return_counts=True)
    for value in values[(errors >= _RECORDED_SHARE * errors.sum()) & (values >= 0)]:
        marked = of_genuine == value
        others = np.append(scores[~marked & ~failed], impostor.fields["scores", 0][of_impostors == value])
        if scores[marked & ~failed].max(initial=-np.inf) < others.min(initial=np.inf):
            return True
    return False


def _separation(first: Indices, second: Indices) -> float:
    """The total variation distance between two samples of strata."""
    size = max(first.max(initial=0), second.max(initial=0)) + 2
    shares = [np.bincount(codes + 1, minlength=size) / max(len(codes), 1) for codes in (first, second)]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)
