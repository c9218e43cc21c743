"""report.html: one file that needs no network and no script. Its figures are saved beside it too."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from facecov._util.text import printable
from facecov.evaluation.results import RELIABLE_ERRORS
from facecov.report import conclusions, figures, numbers
from facecov.report.sections import file_name, sections
from facecov.report.svg import Figure

if TYPE_CHECKING:
    from facecov.report.audit import Audit

_FIGURES = "figures"


def write_page(audit: Audit, path: Path) -> None:
    results = audit.results
    system = results.systems[results.primary]
    parts = sections(system, audit.findings, distances=results.run.distances)

    def place(figure: Figure) -> Markup:
        (path.parent / _FIGURES).mkdir(exist_ok=True)
        (path.parent / _FIGURES / f"{figure.name}.svg").write_text(figure.svg, encoding="utf-8")
        return Markup(figure.svg)

    environment = _environment()
    if results.worst is not None:
        from facecov.report.exhibits import exhibit  # only faces need the image libraries

        environment.globals["exhibit"] = exhibit
    text = environment.get_template("report.html").render(
        audit=audit,
        results=results,
        run=results.run,
        system=system,
        overall=system.overall,
        overalls={name: each.overall for name, each in results.systems.items()},
        far=numbers.reference_far(results),
        sections=parts,
        anchors={section.covariate: section.anchor for section in parts},
        place=place,
    )
    # A page with faces on it is for its owner alone, like a face table.
    path.touch(mode=0o666 if results.worst is None else 0o600)
    path.write_text(text, encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("facecov.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        numbers=numbers,
        figures=figures,
        conclusions=conclusions,
        file_name=file_name,
        RELIABLE_ERRORS=RELIABLE_ERRORS,
    )
    return environment


def _shown(value: Any) -> Any:
    if type(value) is int:
        return f"{value:,}"
    return printable(value) if type(value) is str else value
