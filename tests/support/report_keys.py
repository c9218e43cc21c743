"""The keys of report.json and the types of their values. Run this file to print them."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import facecov
from facecov.evaluation.gate import Requirement, judge
from facecov.evaluation.stress_results import Stress, StressCurve, StressPoint
from facecov.report.audit import Audit


def report_keys(folder):
    """Lines such as `systems.*.overall.auc number`, of audits that between them fill every key."""
    results = facecov.evaluate(facecov.protocols.demo(subjects=150), threshold=0.3, sensitivity=True)
    Audit(results, verdict=judge(results, [Requirement.parse("fnmr<=0.15")])).write(folder)
    written = json.loads((Path(folder) / "report.json").read_text("utf-8"))
    reports = written, _of_scores(Path(folder) / "scores.csv").to_json(), _of_a_pack().to_json()
    return written["format"], {line for report in reports for line in _lines(report, "")}


def _of_scores(file):
    """View accounts for the gap in gender, and cannot be told from camera."""
    random = np.random.default_rng(0)
    genuine, female = random.random((2, 8000)) < 0.5
    profile = random.random(8000) < np.where(female, 0.7, 0.1)
    old = random.normal(genuine * np.where(profile, 0.4, 0.7), 0.12)
    columns = np.stack([genuine, old, old - 0.1 * genuine * female, female, profile, profile], axis=1)
    np.savetxt(file, columns, "%g", ",", header="label,old,new,gender,view,camera", comments="")
    protocol = facecov.protocols.scores(file, columns={"score": ["old", "new"]}, folds=2)
    return facecov.audit(protocol, by="view", threshold=0.3, require="fnmr_loss[gender]<=1%", title="Title")


def _of_a_pack():
    protocol, pack = facecov.protocols.demo(subjects=40), facecov.load_pack("default")
    vectors = {"sface": np.pad(protocol.faces.embeddings["network_a"], ((0, 0), (0, 64)))}
    faces = replace(protocol.faces, embeddings=vectors, signature=pack.signature(mirror=True))
    point = StressPoint(1.0, 0.0, 0.5, (0.4, 0.6), 5, True, 0.1, (0.0, 0.2), 1, 10)
    stress = Stress(10, 10, 0, 0.3, (StressCurve("blur", "px", (point,)),))
    return Audit(facecov.evaluate(facecov.protocols.Protocol("pack", faces)), stress=stress)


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
