"""Error rates over all pairs, and the ROC."""

from collections.abc import Iterator

from facecov._util.text import columns, printable
from facecov.evaluation.results import SLICE_KEYS, MeanStd, Results, TarAtFar
from facecov.report import cells, curves, figures
from facecov.report.numbers import UNDEFINED, power, threshold
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row

_SHOWN_ACCURACIES = 48  # slices.csv has them all


def _error_tables(results: Results) -> Iterator[str]:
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
            [
                name,
                threshold(at.threshold, run.distances),
                matches,
                cells.fmr(overall),
                misses,
                cells.fnmr(overall),
            ]
        )
    yield from columns(rows)
    yield ""
    yield "TAR % at FAR"
    rows = [["System", *cells.far_headings(results), "AUC %", "EER %"]]
    for name, system in results.systems.items():
        overall = system.overall
        rows.append(
            [
                name,
                *map(cells.tar, overall.tar_at_far),
                cells.percent(overall.auc, 3),
                cells.percent(overall.eer),
            ]
        )
    yield from columns(rows)
    if results.overall.accuracy is not None:
        yield ""
        yield f"Mean and standard deviation over {run.folds} folds"
        rows = [["System", "Accuracy %", "AUC %", "EER %"]]
        for name, system in results.systems.items():
            overall = system.overall
            rows.append([name, *map(_mean, (overall.accuracy, overall.fold_auc, overall.fold_eer))])
        yield from columns(rows)


def _operating_points_table(results: Results) -> Iterator[str]:
    rows = [["FAR", "TAR %", "Threshold", "False matches"]]
    for point in results.overall.tar_at_far:
        if point.tar is not None:
            tar = cells.tar(point) + cells.percent_interval(point.tar_interval)
            shown = threshold(point.threshold, results.run.distances)
            rows.append([power(point.far), tar, shown, f"{point.false_matches:,}"])
    if len(rows) > 1:
        yield printable(f"Operating points of {results.primary}")
        yield from columns(rows)


def _accuracy_table(results: Results) -> Iterator[str]:
    """Of the slices that were asked for. It is the figure that benchmarks such as RFW report."""
    rows: dict[tuple[str, str], list[str]] = {}
    for system in results.systems.values():
        for part in system.slices:
            if part.accuracy and part.genuine and part.impostor and part.covariate in results.run.by:
                rows.setdefault((part.covariate, part.value), []).append(_mean(part.accuracy))
    if rows:
        yield "Accuracy % by slice, at each fold's common threshold"
        shown = [[": ".join(key), *means] for key, means in rows.items()][:_SHOWN_ACCURACIES]
        yield from columns([["", *results.systems], *shown])


def _mean(value: MeanStd | None) -> str:
    return UNDEFINED if value is None else f"{cells.percent(value.mean)} ± {cells.percent(value.std)}"


def _page(audit: Contents) -> Variables:
    results, overall = audit.results, audit.results.overall
    overalls = {name: system.overall for name, system in results.systems.items()}
    return {
        "det": curves.det("det", "FNMR against FMR (DET)", overalls),
        "against_threshold": curves.against_threshold(
            "", "", {results.primary: overall}, results.run.distances
        ),
        "roc": figures.roc("roc", "True accept rate (TAR)", overalls, overall.at_threshold.fmr),
        "distributions": figures.distributions(
            "scores", "Score distributions", {results.primary: overall}, results.run.distances
        ),
    }


def _tar_at_far_csv(audit: Contents) -> Iterator[Row]:
    points = ((keys, point) for keys, part in audit.results.keyed_results() for point in part.tar_at_far)
    return record_rows(TarAtFar, SLICE_KEYS, points)


def _roc_csv(audit: Contents) -> Iterator[Row]:
    yield (*SLICE_KEYS, "far", "tar", "threshold")
    for keys, part in audit.results.keyed_results():
        if part.curve is not None:
            values = (part.curve.far.tolist(), part.curve.tar.tolist(), part.curve.threshold.tolist())
            yield from ((*keys, *point) for point in zip(*values, strict=True))


SECTION = Section(
    name="overall",
    title="Overall",
    page=_page,
    tables=(_error_tables, _accuracy_table, _operating_points_table),
    csv_files={
        "slices.csv": lambda audit: audit.results.slice_rows(),
        "tar_at_far.csv": _tar_at_far_csv,
        "roc.csv": _roc_csv,
    },
)
