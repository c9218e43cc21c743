import re
from dataclasses import replace

import numpy as np
import pytest

import facecov
from facecov import protocols
from facecov.report.audit import Audit
from facecov.report.findings import find
from facecov.report.numbers import one_in, percent
from facecov.report.terminal import format_conclusions, format_results
from support.audits import THRESHOLD, counted


def findings(groups, by=("site",), **keywords):
    return find(facecov.evaluate(counted(groups, **keywords), by=by, threshold=THRESHOLD))


def one_network(protocol):
    """The demo's two networks differ even where no covariate matters, and that would be a true finding."""
    embeddings = {"network_a": protocol.faces.embeddings["network_a"]}
    return replace(protocol, faces=replace(protocol.faces, embeddings=embeddings))


def test_the_planted_effects_are_found_and_no_others():
    found = find(facecov.evaluate(protocols.demo()))
    stated = {(finding.covariate, finding.value, finding.metric) for finding in found}
    assert stated >= {
        ("yaw_difference", "45–90", "fnmr"),
        ("nose_mouth_visible", "no", "fnmr"),
        ("indoor", "no", "fnmr"),
        ("gender", "female", "fmr"),
    }
    assert any(finding.sentence.startswith("network_b rejects the right person") for finding in found)
    idle = ("roll", "age", "skin_tone", "forehead")
    assert not [finding for finding in found if any(name in (finding.covariate or "") for name in idle)]
    assert [finding.size for finding in found] == sorted((finding.size for finding in found), reverse=True)


def test_at_most_one_run_in_ten_finds_something_where_nothing_was_planted():
    runs = [one_network(protocols.demo(150, seed=seed, effects=False)) for seed in range(10)]
    assert sum(bool(find(facecov.evaluate(protocol))) for protocol in runs) <= 1


def test_a_finding_says_which_group_how_much_and_on_what_counts():
    larger, smaller = findings({"north": (300, 10), "south": (100, 80)})
    assert larger.sentence == "Different people are accepted 8 times as often where site is “south”."
    assert "FMR is 1 in 25 (80 of 2,000 pairs), against 1 in 200" in larger.evidence
    assert smaller.sentence == "The right person is rejected 3 times as often where site is “north”."
    assert "FNMR is 15.0% (300 of 2,000 pairs), against 5.0%" in smaller.evidence


def test_a_large_ratio_that_rests_on_few_errors_is_no_finding():
    assert findings({"north": (4, 3), "south": (1, 0)}) == ()


def test_a_difference_that_stands_alone_is_dropped_among_many_comparisons():
    assert len(findings({"north": (140, 20), "south": (100, 20)})) == 1
    crowd = {f"site {number}": (100, 20) for number in range(30)}
    assert findings(crowd | {"north": (124, 20)}) == ()


def test_against_groups_without_errors_the_ratio_is_a_lower_bound():
    (finding,) = findings({"north": (200, 5), "south": (0, 5)})
    assert "at least" in finding.sentence
    assert "or more" in finding.evidence
    assert 10 < finding.size < 200


@pytest.mark.parametrize(("both", "expected"), [(300, ["light"]), (900, ["light", "light × mask", "mask"])])
def test_a_crossing_is_stated_only_where_it_adds_to_its_parts(both, expected):
    errors = {("dark", "on"): both, ("dark", "off"): 300, ("bright", "on"): 100, ("bright", "off"): 100}
    groups = {key: (count, 20) for key, count in errors.items()}
    found = findings(groups, by=("light", "mask", "light,mask"), covariates=("light", "mask"))
    assert sorted(finding.covariate for finding in found) == expected


@pytest.mark.parametrize(("errors", "marked"), [(1, True), (30, False)])
def test_differentials_that_rest_on_few_errors_are_marked(errors, marked):
    protocol = counted({"north": (100, 40), "south": (100, errors)})
    results = facecov.evaluate(protocol, by="site", threshold=THRESHOLD)
    (row,) = results.systems[results.primary].differentials
    assert (row.reliable, row.fmr.reliable, row.fnmr.reliable) == (not marked, not marked, True)
    assert (f"{row.garbe:.3f}*" in format_results(results)) == marked


def test_a_group_that_is_rejected_less_only_because_its_scores_are_higher_is_named():
    protocol = counted({"north": (0, 0), "south": (0, 0)})
    (block,) = protocol.blocks()
    means = np.array([[0.1, 0.55], [0.4, 0.65]])[block.covariates["site"], block.genuine * 1]
    block = replace(block, scores=np.random.default_rng(0).normal(means, 0.1))
    results = facecov.evaluate(
        replace(protocol, blocks=lambda: iter([block])), by="site", threshold=THRESHOLD
    )
    rejected = next(finding for finding in find(results) if finding.metric == "fnmr")
    assert rejected.sentence.endswith("“north”. At an equal false match rate, “south” fares worse.")


def test_rare_rates_keep_their_digits():
    assert [percent(rate) for rate in (0, 0.00004, 0.1234, 0.99996, 1)] == [
        "0%",
        "0.0040%",
        "12.3%",
        "99.9960%",
        "100%",
    ]
    assert [one_in(rate) for rate in (3.9e-4, 0.2, 0)] == ["1 in 2,600", "20.0%", "0%"]


def conclusions(results):
    return " ".join(format_conclusions(Audit(results)).split())


def test_what_now_gives_the_threshold_for_every_group_or_asks_for_more_false_matches():
    protocol = counted({"north": (100, 200), "south": (100, 0)})
    assert "Run again with --fmr 1e-2" in conclusions(facecov.evaluate(protocol, by="site"))
    results = facecov.evaluate(protocol, by="site", fmr=1e-2)
    assert "Run again" not in conclusions(results)
    given, cost = re.search(
        r"use the threshold (\S+)\. FNMR goes from \S+ to (\S+)\.", conclusions(results)
    ).groups()
    strict = facecov.evaluate(protocol, by="site", threshold=float(given))
    assert [part.at_threshold.fmr for part in strict.systems["scores"].slices] == [1e-2, 0]
    assert percent(strict.overall.at_threshold.fnmr) == cost


def test_the_terminal_says_how_sure_a_finding_is():
    results = facecov.evaluate(
        counted({"north": (300, 5), "south": (100, 5)}), by="site", threshold=THRESHOLD
    )
    assert find(results)[0].evidence in conclusions(results)


@pytest.mark.parametrize(("subjects", "said"), [(20, "At FAR 1e-2, the TAR of a may"), (2, "too few")])
def test_systems_that_are_not_told_apart_are_said_to_be(subjects, said):
    protocol = protocols.demo(subjects)
    vectors = protocol.faces.embeddings["network_a"]
    results = facecov.evaluate(protocol, embeddings={"a": vectors, "b": vectors})
    assert "Neither a nor fusion is shown to be the better" in conclusions(results)
    assert said in conclusions(results)
    # At 1e-3 these pairs are too few for a difference, so the table shows the nearest FAR that has one.
    assert ("TAR % at 1e-2" in format_results(results)) == bool(results.differences)


def test_a_finding_about_a_system_does_not_hide_that_the_groups_gave_none():
    results = facecov.evaluate(protocols.demo(100), by="skin_tone", default_slices=False)
    assert "network_b rejects" in conclusions(results)
    assert "No group's error rate differs" in conclusions(results)
