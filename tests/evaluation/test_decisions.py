"""An audit of a pack counts what the verifier would decide, and its gate judges that."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import facecov
from facecov.evaluation import decisions
from facecov.evaluation.stats.intervals import Rate
from facecov.faces.quality.decision import DecisionRule, Outcome
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import Protocol

FACES = 48


@pytest.fixture(scope="module")
def protocol():
    """Made-up embeddings under the default pack's signature. One face was not acquired."""
    rng, subject = np.random.default_rng(0), np.arange(FACES) // 4
    vectors = rng.normal(size=(FACES // 4, 128))[subject] + 0.8 * rng.normal(size=(FACES, 128))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    names = [f"person {number}" for number in subject]
    table = FaceTable.pending(
        names,
        names,
        statuses=np.array(["no-face"] + ["ok"] * (FACES - 1), object),
        embeddings={"sface": vectors},
        signature=facecov.load_pack("default").signature(mirror=True),
        covariates={"site": np.where(subject < 6, "east", "west").astype(object)},
    )
    return Protocol("stored", table)


class RefusesTheEast(DecisionRule):
    def decide(self, a, b, scores):
        outcomes = (scores >= 0.3).astype(np.uint8)
        outcomes[(np.maximum(a, b) < FACES // 2) | np.isnan(scores)] = Outcome.SHARED_FLAW
        return outcomes


def test_the_rates_are_the_verifier_s_pair_by_pair(protocol, default_weights):
    table, verifier = protocol.faces, facecov.Verifier(threads=1)
    faces = {row: facecov.EnrolledFace(table.take(slice(row, row + 1))) for row in range(1, FACES)}
    expected = Counter()
    for a, b in combinations(range(FACES), 2):
        decision = verifier.verify(faces[a], faces[b]).decision if a else "cannot-compare"
        sites = table.covariates["site"][[a, b]]
        for value in ("all", sites[0] if sites[0] == sites[1] else "mixed"):
            expected[value, "genuine" if a // 4 == b // 4 else "impostor", decision] += 1

    (found,) = facecov.evaluate(protocol, by="site").decisions

    assert found.threshold == verifier.threshold
    counted = Counter()
    for part in (found.overall, *(part for part in found.slices if part.covariate == "site")):
        for kind in ("genuine", "impostor"):
            for decision in ("match", "no-match", "cannot-compare"):
                if rates := getattr(part, kind):
                    share = getattr(rates, decision.replace("-", "_"))
                    counted[part.value, kind, decision] = round(share * rates.pairs)
    assert +counted == expected


def test_the_gate_counts_refused_matches_and_the_roc_does_not(protocol, monkeypatch, tmp_path):
    monkeypatch.setattr(decisions, "DecisionRule", RefusesTheEast)
    report = facecov.audit(protocol, threshold=0.3, require="fnmr[site]<=0.4", out=tmp_path)
    (check,) = report.verdict.checks
    assert (check.outcome, check.value) == ("fail", 1)
    assert "east" in check.group
    assert report.results.overall.at_threshold.fnmr == pytest.approx(3 / 72)
    assert report.results.decisions[0].overall.genuine.cannot_compare == 0.5
    assert "As facecov-verify would decide" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "decisions.csv").exists()


def test_embeddings_of_no_pack_have_no_decisions(protocol):
    assert not facecov.evaluate(replace(protocol, faces=replace(protocol.faces, signature=None))).decisions


def test_decided_errors_are_those_of_scores_lowered_where_a_match_is_refused(protocol, monkeypatch):
    monkeypatch.setattr(decisions, "DecisionRule", RefusesTheEast)
    decided = facecov.evaluate(protocol, threshold=0.3, by="site").decided
    vectors, subject = protocol.faces.embeddings["sface"], np.arange(FACES) // 4
    a, b = np.triu_indices(FACES, 1)
    matches = ((vectors[a] * vectors[b]).sum(axis=1) >= 0.3) & (a > 0) & (b >= FACES // 2)
    genuine, at = subject[a] == subject[b], decided.overall.at_threshold
    assert at.false_matches == (matches & ~genuine).sum()
    assert at.false_non_matches == (~matches & genuine).sum()
    assert at.fnmr_interval == pytest.approx(
        Rate.of_genuine(subject[a[genuine]], ~matches[genuine]).interval()
    )
