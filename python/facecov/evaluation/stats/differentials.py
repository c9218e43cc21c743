"""How error rates differ between the groups of one covariate."""

from collections.abc import Collection, Mapping
from functools import reduce
from itertools import product

import numpy as np

from facecov.evaluation.results import RELIABLE_ERRORS, Differential, Interval, Ratio, Spread, in_one_group
from facecov.evaluation.stats.contrasts import ratio_interval
from facecov.evaluation.stats.intervals import ALPHA, Rate

Groups = Mapping[str, Rate]  # only those that have pairs


def comparisons(values: Collection[str]) -> int:
    """With two groups, each against the rest is one and the same comparison."""
    groups = sum(map(in_one_group, values))
    return (groups if groups > 2 else groups // 2) + (len(values) - groups if groups else 0)


def against_the_rest(slices: Groups, all_comparisons: int) -> dict[str, Ratio]:
    """Mixed and unknown pairs are never in the rest: they hold the group's own faces, which hides a gap."""
    groups = {name: rate for name, rate in slices.items() if in_one_group(name)}
    if not groups:
        return {}
    total, ratios = reduce(Rate.plus, groups.values()), {}
    for name, rate in slices.items():
        rest = total.plus(rate, -1) if name in groups else total
        if not rest.pairs:
            continue
        low, high = ratio_interval(rate, rest, ALPHA / all_comparisons)
        ratio = rate.value / rest.value if rest.errors else None
        ratios[name] = Ratio(
            rate.value, rest.value, ratio, ratio_interval(rate, rest), (low, high), not low <= 1 <= high
        )
    return ratios


def differential(covariate: str, fmr: Groups, fnmr: Groups, *, intervals: bool) -> Differential:
    spreads = _spread(fmr, intervals), _spread(fnmr, intervals)
    ginis = [spread.gini for spread in spreads if spread and spread.gini is not None]
    ranges = [
        float(np.ptp([rate.value for rate in groups.values()])) for groups in (fmr, fnmr) if len(groups) > 1
    ]
    garbe = sum(ginis) / 2 if len(ginis) == 2 else None
    fdr = 1 - sum(ranges) / 2 if len(ranges) == 2 else None
    reliable = all(spread is not None and spread.reliable for spread in spreads)
    return Differential(covariate, *spreads, garbe, fdr, reliable)


def _spread(groups: Groups, intervals: bool) -> Spread | None:
    if len(groups) < 2:
        return None
    names, rates = list(groups), np.array([rate.value for rate in groups.values()])
    count, highest, lowest = len(rates), float(rates.max()), float(rates.min())
    distances = np.abs(rates[:, None] - rates).sum()
    return Spread(
        groups=count,
        worst=names[rates.argmax()],
        best=names[rates.argmin()],
        max_over_min=highest / lowest if lowest else None,
        max_over_min_interval=_extremes_interval(list(groups.values())) if intervals else None,
        max_over_geomean=float(highest / np.exp(np.log(rates).mean())) if lowest else None,
        gini=float(distances / (2 * count * (count - 1) * rates.mean())) if highest else None,
        reliable=all(rate.errors >= RELIABLE_ERRORS for rate in groups.values()),
    )


def _extremes_interval(rates: list[Rate]) -> Interval:
    """The largest of the ratios between two groups, by intervals that hold for all such ratios together."""
    alpha = ALPHA / (len(rates) * (len(rates) - 1) // 2)
    lows, highs = np.array([rate.interval(alpha) for rate in rates]).T
    # Only groups with the most extreme bounds can give the largest ratio.
    tops = {*np.argsort(lows)[-2:].tolist(), *np.argsort(highs)[-2:].tolist()}
    bottoms = {*np.argsort(lows)[:2].tolist(), *np.argsort(highs)[:2].tolist()}
    found = [ratio_interval(rates[i], rates[j], alpha) for i, j in product(tops, bottoms) if i != j]
    return max(1.0, *(low for low, _ in found)), max(1.0, *(high for _, high in found))
