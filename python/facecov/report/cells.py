"""Pieces of the terminal's text: rates with their flags and intervals, and items of lists."""

import textwrap
from collections.abc import Sequence

from facecov._util.text import LINE_WIDTH, printable
from facecov.evaluation.results import Interval, Result, Results, TarAtFar
from facecov.report.numbers import UNDEFINED, power, scientific

FEW_ERRORS = "*"
UNSUPPORTED = "n/a"


def far_headings(results: Results) -> list[str]:
    return [power(point.far) for point in results.overall.tar_at_far]


def fmr(result: Result) -> str:
    at = result.at_threshold
    if at.fmr is None:
        return UNDEFINED
    return _scientific(at.fmr) + flag(at.fmr_reliable) + bracket([*map(_scientific, at.fmr_interval or ())])


def fnmr(result: Result) -> str:
    at = result.at_threshold
    if at.fnmr is None:
        return UNDEFINED
    return percent(at.fnmr) + flag(at.fnmr_reliable) + percent_interval(at.fnmr_interval)


def tar(point: TarAtFar) -> str:
    return f"{UNSUPPORTED} " if point.tar is None else percent(point.tar) + flag(point.reliable)


def flag(reliable: bool) -> str:
    return " " if reliable else FEW_ERRORS


def bracket(ends: Sequence[str]) -> str:
    return f"[{', '.join(ends)}]" if ends else ""


def percent_interval(interval: Interval | None) -> str:
    return bracket([percent(end).rjust(len("00.00")) for end in interval or ()])


def percent(rate: float | None, digits: int = 2) -> str:
    return UNDEFINED if rate is None else f"{100 * rate:.{digits}f}"


def _scientific(rate: float) -> str:
    return scientific(rate).rjust(len("1.0e-3"))


def list_item(text: str, bullet: str = "- ") -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, initial_indent=bullet, subsequent_indent="  ")
