"""What a run is asked for, whatever its scores come from, and the results built from what it measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from facecov import __version__, _core
from facecov.evaluation.label_note import notes_on_few_people
from facecov.evaluation.notes import notes_on_results
from facecov.evaluation.results import PairSample, Rates, Results, Run
from facecov.evaluation.roc.blocks import Layout
from facecov.evaluation.roc.exact import Measured, Targets
from facecov.evaluation.roc.subjects import Sketching
from facecov.evaluation.slicing.slices import Crossing, Slicing
from facecov.evaluation.stats.estimates import Estimates
from facecov.evaluation.stats.folds import Folds
from facecov.evaluation.stats.system_results import build_system, differences, slice_differences


@dataclass(frozen=True)
class Request:
    by: Sequence[Crossing]
    default_slices: bool
    targets: Targets
    threshold_from: Literal["data", "given", "pack"]
    intervals: bool
    threads: int

    def sketching(self, subjects: int, layout: Layout) -> Sketching:
        if not self.intervals:
            return Sketching(subjects)
        return Sketching.within_budget(subjects, layout, len(self.targets.fars))

    def sampled(self, system: int, layout: Layout) -> int | None:
        """The system whose pairs are sampled for adjusted effects, if there can be findings."""
        return system if self.intervals and layout.slices else None

    def build_results(
        self,
        *,
        names: Sequence[str],
        primary: str,
        rocs: Measured,
        slicings: Sequence[Slicing],
        fold_scores: Folds | None = None,
        paired_rocs: Measured | None = None,
        samples: Mapping[Rates, PairSample],
        notes: Sequence[str],
        **run: Any,
    ) -> Results:
        """`run` gives the remaining fields of `Run`. `paired_rocs` stand in for `rocs` in differences."""
        systems = {
            name: build_system(index, rocs[index], slicings, fold_scores, intervals=self.intervals)
            for index, name in enumerate(names)
        }
        overall = {name: found[0][0] for name, found in zip(names, paired_rocs or rocs, strict=True)}
        fixed = self.threshold_from != "data"
        paired = differences(overall, primary, fixed_thresholds=fixed) if self.intervals else ()
        subjects = rocs[names.index(primary)][0][0].subjects
        method: Literal["subjects", "independent pairs"] | None = None
        if self.intervals:
            method = "independent pairs" if subjects is None else "subjects"
        record = Run(
            version=__version__,
            instruction_set=_core.isa.active(),
            by=tuple(",".join(map(str, crossing)) for crossing in self.by),
            threshold_from=self.threshold_from,
            fmr=None if self.threshold_from == "given" else self.targets.fmr,
            intervals=method,
            **run,
        )
        few_people = notes_on_few_people(Estimates(overall[primary], intervals=False))
        cautions = notes_on_results(Results(primary, systems, record))
        record = replace(record, notes=(*notes, *few_people, *cautions))
        by_system = dict(zip(names, rocs, strict=True))
        by_slice = slice_differences(by_system, primary, slicings) if self.intervals else ()
        return Results(primary, systems, record, paired, slice_differences=by_slice, samples=samples)
