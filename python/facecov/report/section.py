"""What a section of the report is, and what it is made from."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from facecov._util.files import sha256_of
from facecov._util.text import printable
from facecov.evaluation.gate import Verdict
from facecov.evaluation.results import Results, plain
from facecov.evaluation.stress_results import Stress
from facecov.report.findings import Finding, find
from facecov.tables.writing import Row

Variables = Mapping[str, Any]


@dataclass(frozen=True)
class InputFile:
    name: str  # without its folders, which often name a user or a client
    sha256: str


@dataclass(frozen=True, repr=False)
class Contents:
    """All that sections can show. `Audit` adds the writing of it."""

    results: Results
    verdict: Verdict | None = None
    stress: Stress | None = None
    command: str | None = None  # that repeats the run
    title: str | None = None
    files: tuple[Path, ...] = ()  # the lists, tables and embeddings that were read

    @cached_property
    def inputs(self) -> tuple[InputFile, ...]:
        """A pipe cannot be read again, so it has no hash."""
        return tuple(InputFile(file.name, sha256_of(file)) for file in self.files if file.is_file())

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return find(self.results)

    def to_json(self) -> dict[str, Any]:
        concluded = {"findings": self.findings, "verdict": self.verdict, "stress": self.stress}
        return {
            **self.results.to_json(),
            **plain(concluded),
            "title": self.title,
            "inputs": plain(self.inputs),
        }

    def __repr__(self) -> str:
        verdict = f", verdict {self.verdict.outcome}" if self.verdict else ""
        return f"<{type(self).__name__} of {self.results!r}: {len(self.findings)} findings{verdict}>"

    def _repr_html_(self) -> str:
        verdict = [f"Verdict: {self.verdict.outcome}"] if self.verdict else []
        lines = [*verdict, *(finding.sentence for finding in self.findings)]
        items = "".join(f"<li>{html.escape(printable(line))}</li>" for line in lines)
        return f'<ul class="tex2jax_ignore mathjax_ignore">{items}</ul>{self.results._repr_html_()}'


@dataclass(frozen=True, kw_only=True)
class Section:
    """One topic of the report, in each form that it takes. Any of the forms may be left out.

    Attributes:
        name: Of its template, `templates/NAME.html`, and of its anchor on the page.
        title: Its entry in the page's table of contents.
        page: Gives the template's own variables, or None to leave the section off the page.
            Those that every template has are in `page.py`, and the macros in `templates/parts.html`.
        tables: Each yields the lines of one table for the terminal, or none.
        conclusion: Yields the lines that the terminal shows after all tables, or none.
        csv_files: By file name, a function that yields a header and rows. Without rows there is no file.
    """

    name: str
    title: str
    page: Callable[[Contents], Variables | None] = lambda audit: None
    tables: Sequence[Callable[[Results], Iterable[str]]] = ()
    conclusion: Callable[[Contents], Iterable[str]] = lambda audit: ()
    csv_files: Mapping[str, Callable[[Contents], Iterable[Row]]] = field(default_factory=dict)
