"""The keys of report.json and the types of their values. Run this file to print them."""

import json
import tempfile
from pathlib import Path

import facecov
from facecov.evaluation.gate import Requirement, judge
from facecov.report.audit import Audit


def report_keys(folder):
    """Lines such as `systems.*.overall.auc number`, of an audit of the demo."""
    results = facecov.evaluate(facecov.protocols.demo(subjects=150), threshold=0.3, sensitivity=True)
    Audit(results, verdict=judge(results, [Requirement.parse("fnmr<=0.15")])).write(folder)
    report = json.loads((Path(folder) / "report.json").read_text("utf-8"))
    return report["format"], set(_lines(report, ""))


def _lines(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lines(item, f"{path}.{'*' if path == '.systems' else key}")
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, f"{path}[]")
    elif value is not None:
        yield f"{path[1:]} {({str: 'text', bool: 'flag'}).get(type(value), 'number')}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*sorted(report_keys(scratch)[1]), sep="\n")
