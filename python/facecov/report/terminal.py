"""The results as tables of text."""

import textwrap
from collections.abc import Iterator, Sequence

from facecov._util.text import LINE_WIDTH, columns, printable
from facecov.evaluation.results import (
    CROSS,
    RELIABLE_ERRORS,
    Interval,
    MeanStd,
    Ratio,
    Result,
    Results,
    Slice,
    Spread,
    TarAtFar,
)
from facecov.report.numbers import (
    UNDEFINED,
    factor,
    fixed,
    paired_far,
    power,
    reference_far,
    scientific,
    threshold,
)

_FEW_ERRORS = "*"
_UNSUPPORTED = "n/a"
_SHOWN_SLICES = 24  # of one covariate


def format_results(results: Results) -> str:
    sections = (_heading, _systems, _roc_points, _slices, _differentials, _differences, _sensitivity, _key)
    return "\n\n".join("\n".join(lines) for section in sections if (lines := list(section(results))))


def _heading(results: Results) -> Iterator[str]:
    run, overall = results.run, results.overall
    people = "" if overall.subjects is None else f" of {overall.subjects:,} subjects"
    folds = f", in {run.folds} folds" if run.folds else ""
    title = run.protocol + (" (synthetic data)" if run.synthetic else "")
    yield printable(
        f"{title}: {overall.genuine:,} genuine and {overall.impostor:,} impostor pairs{people}{folds}"
    )
    for note in run.notes:
        yield from textwrap.wrap(printable(note), LINE_WIDTH, subsequent_indent="  ")


def _systems(results: Results) -> Iterator[str]:
    run = results.run
    origin = {
        "data": f"chosen on these pairs for FMR {power(run.fmr)}",
        "pack": f"the pack's, for FMR {power(run.fmr)}",
        "given": "as given",
    }
    yield f"Errors at the common threshold ({origin[run.threshold_from]})"
    rows = [["System", "Threshold", "False matches", "FMR", "False non-matches", "FNMR %"]]
    for name, system in results.systems.items():
        overall, at = system.overall, system.overall.at_threshold
        matches = f"{at.false_matches:,}/{overall.impostor_acquired:,}"
        misses = f"{at.false_non_matches:,}/{overall.genuine:,}"
        rows.append(
            [name, threshold(at.threshold, run.distances), matches, _fmr(overall), misses, _fnmr(overall)]
        )
    yield from columns(rows)
    yield ""
    yield "TAR % at FAR"
    rows = [["System", *_fars(results), "AUC %", "EER %"]]
    for name, system in results.systems.items():
        overall = system.overall
        rows.append([name, *map(_tar, overall.tar_at_far), _percent(overall.auc, 3), _percent(overall.eer)])
    yield from columns(rows)
    if results.overall.accuracy is not None:
        yield ""
        yield f"Mean and standard deviation over {run.folds} folds"
        rows = [["System", "Accuracy %", "AUC %", "EER %"]]
        for name, system in results.systems.items():
            overall = system.overall
            rows.append([name, *map(_mean, (overall.accuracy, overall.fold_auc, overall.fold_eer))])
        yield from columns(rows)


def _roc_points(results: Results) -> Iterator[str]:
    rows = [["FAR", "TAR %", "Threshold", "False matches"]]
    for point in results.overall.tar_at_far:
        if point.tar is not None:
            tar = _tar(point) + _percents(point.tar_interval)
            shown = threshold(point.threshold, results.run.distances)
            rows.append([power(point.far), tar, shown, f"{point.false_matches:,}"])
    if len(rows) > 1:
        yield printable(f"Operating points of {results.primary}")
        yield from columns(rows)


def _slices(results: Results) -> Iterator[str]:
    covariates = results.systems[results.primary].covariates
    if not covariates:
        return
    far = reference_far(results)
    rows = [
        ["", "Genuine", "Impostor", "Failed %", "FMR", "FNMR %", f"TAR % {power(far)}", "Against the rest"]
    ]
    for name, parts in covariates.items():
        groups = [part for part in parts if part.group or CROSS not in name]
        rows.append([name + (" (estimated)" if parts[0].estimated else "")])
        rows += [_slice_row(part, far) for part in groups[:_SHOWN_SLICES]]
        if len(groups) > _SHOWN_SLICES:
            rows.append([f"  and {len(groups) - _SHOWN_SLICES:,} more (--out)"])
    # A covariate's name has its line to itself, so that a long one does not widen the table.
    lines = iter(columns([row for row in rows if len(row) > 1]))
    yield printable(
        f"Slices of {results.primary}: FMR and FNMR at the common threshold, TAR at the slice's own"
    )
    yield from (next(lines) if len(row) > 1 else printable(row[0]) for row in rows)


def _slice_row(part: Slice, far: float) -> list[str]:
    point = next(point for point in part.tar_at_far if point.far == far)
    ratios = {"FMR": part.fmr_ratio, "FNMR": part.fnmr_ratio}
    return [
        f"  {part.value}",
        f"{part.genuine:,}",
        f"{part.impostor:,}",
        _percent(part.failed_to_acquire) if part.failed_to_acquire else "",
        _fmr(part),
        _fnmr(part),
        _tar(point) if part.genuine and part.impostor else f"{UNDEFINED} ",
        ", ".join(f"{name} {_times(ratio)}" for name, ratio in ratios.items() if ratio and ratio.significant),
    ]


def _differentials(results: Results) -> Iterator[str]:
    rows = [["Covariate", "FMR max/min", "FNMR max/min", "GARBE", "FDR"]]
    for row in results.systems[results.primary].differentials:
        if row.fmr or row.fnmr:
            rows.append(
                [row.covariate, _spread(row.fmr), _spread(row.fnmr), fixed(row.garbe), fixed(row.fdr)]
            )
    if len(rows) > 1:
        yield printable(f"Differentials of {results.primary}")
        yield from columns(rows)


def _differences(results: Results) -> Iterator[str]:
    far = paired_far(results)
    rows = [["System", "Measure", "Difference", ""]]
    for row in results.differences:
        if row.far in (None, far):
            numbers = (row.difference, *row.interval)
            shown = [
                f"{number:+.1e}" if row.metric == "fmr" else f"{100 * number:+.2f}" for number in numbers
            ]
            measure = {"tar": f"TAR % at {power(far)}", "fmr": "FMR", "fnmr": "FNMR %"}[row.metric]
            rows.append([row.system, measure, "{} [{}, {}]".format(*shown), "significant" * row.significant])
    if len(rows) > 1:
        yield printable(f"Each system minus {results.primary}, on the same pairs")
        yield from columns(rows, labels=2)


def _sensitivity(results: Results) -> Iterator[str]:
    if results.sensitivity:
        yield "Sensitivity of the fusion: TAR % at FAR"
        rows = [
            [row.varied, f"{row.thr:.2f}", f"{row.alpha:.2f}", *map(_tar, row.tar_at_far)]
            for row in results.sensitivity
        ]
        yield from columns([["Varied", "thr", "alpha", *_fars(results)], *rows])


def _key(results: Results) -> Iterator[str]:
    if results.run.intervals == "subjects":
        yield "[ ]  95% interval, allowing for pairs that share people"
    elif results.run.intervals:
        yield "[ ]  95% interval; it assumes independent pairs, and is too narrow if they share people"
    yield f"{_FEW_ERRORS}    rests on fewer than {RELIABLE_ERRORS} errors"
    yield f"{_UNSUPPORTED}  this FAR is below 1 / impostor pairs, so the data cannot support it"
    if results.systems[results.primary].slices and results.run.intervals:
        yield "A ratio against the rest is shown only where it holds allowing for all the comparisons made."
    if results.run.distances:
        yield "Thresholds are distances: a pair matches at or below them."


def _fars(results: Results) -> list[str]:
    return [power(point.far) for point in results.overall.tar_at_far]


def _fmr(result: Result) -> str:
    at = result.at_threshold
    if at.fmr is None:
        return UNDEFINED
    return _scientific(at.fmr) + _flag(at.fmr_reliable) + _bracket([*map(_scientific, at.fmr_interval or ())])


def _fnmr(result: Result) -> str:
    at = result.at_threshold
    if at.fnmr is None:
        return UNDEFINED
    return _percent(at.fnmr) + _flag(at.fnmr_reliable) + _percents(at.fnmr_interval)


def _tar(point: TarAtFar) -> str:
    return f"{_UNSUPPORTED} " if point.tar is None else _percent(point.tar) + _flag(point.reliable)


def _flag(reliable: bool) -> str:
    return " " if reliable else _FEW_ERRORS


def _bracket(ends: Sequence[str]) -> str:
    return f"[{', '.join(ends)}]" if ends else ""


def _percents(interval: Interval | None) -> str:
    return _bracket([_percent(end).rjust(len("00.00")) for end in interval or ()])


def _percent(rate: float | None, digits: int = 2) -> str:
    return UNDEFINED if rate is None else f"{100 * rate:.{digits}f}"


def _scientific(rate: float) -> str:
    return scientific(rate).rjust(len("1.0e-3"))


def _mean(value: MeanStd | None) -> str:
    return UNDEFINED if value is None else f"{_percent(value.mean)} ± {_percent(value.std)}"


def _times(ratio: Ratio) -> str:
    return "higher" if ratio.ratio is None else f"×{factor(ratio.ratio)}"


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return UNDEFINED
    value = UNDEFINED if spread.max_over_min is None else factor(spread.max_over_min)
    return f"{value} {_bracket([*map(factor, spread.max_over_min_interval or ())])}".rstrip()
