"""What the first stage tells of each slice, and where the second must look."""

import math
from dataclasses import dataclass, field

from facecov.errors import InputError
from facecov.evaluation.results import DEFAULT_FMR, FARS, Distribution
from facecov.evaluation.roc.accumulator import RocAccumulator
from facecov.evaluation.roc.summary import Roc, distribution, distribution_edges, summarise
from facecov.evaluation.roc.tally import Key
from facecov.evaluation.roc.windows import Window, allowed_false_matches


@dataclass(frozen=True)
class Targets:
    fars: tuple[float, ...] = FARS
    fmr: float = DEFAULT_FMR  # sets each system's common threshold on all of its pairs,
    thresholds: tuple[float, ...] | None = None  # unless each system's is given here

    def __post_init__(self) -> None:
        for rate in (*self.fars, self.fmr):
            if not 0 < rate < 1:
                raise InputError(f"a false match rate must lie between 0 and 1, not {rate:g}")
        if not all(map(math.isfinite, self.thresholds or ())):
            raise InputError("a threshold must be a finite number")

    def given_window(self, system: int) -> Window | None:
        if self.thresholds is None:
            return None
        below = math.nextafter(self.thresholds[system], -math.inf)
        return Window(below, below)


@dataclass(frozen=True)
class Plan:
    roc: Roc
    distribution: Distribution
    common: Window
    at_far: dict[float, Window | None]
    unused: list[Window] = field(default_factory=list)  # guessed for a FAR that proved too low

    @property
    def windows(self) -> list[Window]:
        return [self.common, *filter(None, self.at_far.values()), *self.unused]


Plans = dict[Key, list[Plan]]


def make_plans(histograms: RocAccumulator, targets: Targets) -> Plans:
    plans: Plans = {}
    layout = histograms.layout
    for system in range(layout.systems):
        overall = histograms.histogram(system)
        shared_edges, impostors = distribution_edges(overall), overall.impostor_acquired
        common = targets.given_window(system)
        if common is None:
            if not impostors:
                raise InputError("there is no acquired impostor pair to set a threshold on; give a threshold")
            common = Window.holding(allowed_false_matches(targets.fmr, impostors), overall)
        for partition, size in enumerate(layout.sizes):
            plans[system, partition] = []
            for index in range(size):
                bins = histograms.histogram(system, partition, index) if partition else overall
                roc = summarise(bins)
                fars = () if partition in layout.rates_only else targets.fars
                ranks = {far: allowed_false_matches(far, roc.impostor_acquired) for far in fars}
                at_far = {far: Window.holding(rank, bins) if rank else None for far, rank in ranks.items()}
                plans[system, partition].append(Plan(roc, distribution(bins, shared_edges), common, at_far))
    return plans
