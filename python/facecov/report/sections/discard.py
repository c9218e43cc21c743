"""Error against discard: whether the detection score predicts errors."""

from collections.abc import Iterator, Mapping

from facecov.evaluation.results import (
    DiscardPoint,
    System,
)
from facecov.report import figures
from facecov.report.charts import COLOURS, Axis, Figure, Line, LineChart
from facecov.report.section import Contents, Section, Variables
from facecov.tables.records import record_rows
from facecov.tables.writing import Row


def _page(audit: Contents) -> Variables | None:
    systems = audit.results.systems
    if not systems[audit.results.primary].discard:
        return None
    return {"fnmr": _figure(systems, "fnmr"), "fmr": _figure(systems, "fmr")}


def _figure(systems: Mapping[str, System], rate: str) -> Figure | None:
    """Of every system, since a reweighted one has already acted on the detection score."""
    lines = []
    for colour, dashes, (name, system) in zip(COLOURS, figures.DASHES, systems.items(), strict=False):
        kept = [point for point in system.discard if getattr(point, rate) is not None]
        if len(kept) > 1:
            x, y = [point.discarded for point in kept], [getattr(point, rate) for point in kept]
            lines.append(Line(name, x, y, colour, dashes))
    if not lines:
        return None
    widest = max(line.x[-1] for line in lines)
    across = Axis.linear(0, widest, "pairs discarded, lowest detection score first", percent=True)
    up = Axis.linear(0, max(max(line.y) for line in lines), percent=True)
    return LineChart(f"discard-{rate}", f"{rate.upper()} of the pairs that are left", across, up, lines)


def _csv(audit: Contents) -> Iterator[Row]:
    rows = (((name,), point) for name, system in audit.results.systems.items() for point in system.discard)
    return record_rows(DiscardPoint, ("system",), rows)


SECTION = Section(name="discard", title="Detection score", page=_page, csv_files={"discard.csv": _csv})
