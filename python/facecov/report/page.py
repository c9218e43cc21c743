"""report.html: one file that needs no network and no script. Its figures are saved beside it too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from facecov._util.text import printable
from facecov.evaluation.results import RELIABLE_ERRORS
from facecov.report import numbers
from facecov.report.charts import Figure
from facecov.report.section import Contents, Section
from facecov.report.sections import DETAILS, SUMMARY
from facecov.report.svg import to_svg

_FIGURES = "figures"


def write_page(audit: Contents, path: Path) -> None:
    def place(figure: Figure) -> Markup:
        drawn = to_svg(figure)
        (path.parent / _FIGURES).mkdir(exist_ok=True)
        (path.parent / _FIGURES / f"{figure.name}.svg").write_text(drawn, encoding="utf-8")
        return Markup(drawn)

    text = _render(audit, place)
    # A page with faces on it is for its owner alone, like a face table.
    path.touch(mode=0o666 if audit.results.worst is None else 0o600)
    path.write_text(text, encoding="utf-8")


def figures_of(audit: Contents) -> list[Figure]:
    """All that the page would show."""
    placed: list[Figure] = []
    _render(replace(audit, results=replace(audit.results, worst=None), files=()), placed.append)
    return placed


def _render(audit: Contents, place: Callable[[Figure], object]) -> str:
    results = audit.results
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facecov.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # What every template can use.
    environment.globals.update(
        audit=audit,
        results=results,
        run=results.run,
        system=results.systems[results.primary],
        overall=results.overall,
        at=results.overall.at_threshold,
        far=numbers.reference_far(results),
        numbers=numbers,
        place=place,
        RELIABLE_ERRORS=RELIABLE_ERRORS,
    )
    environment.globals["parts"] = environment.get_template("parts.html").module

    def rendered(sections: Sequence[Section]) -> Iterator[tuple[Section, Markup]]:
        for section in sections:
            variables = section.page(audit)
            if variables is not None:
                yield section, Markup(environment.get_template(f"{section.name}.html").render(variables))

    return environment.get_template("report.html").render(
        summary=list(rendered(SUMMARY)), details=list(rendered(DETAILS))
    )


def _shown(value: Any) -> Any:
    if type(value) is int:
        return f"{value:,}"
    return printable(value) if type(value) is str else value
