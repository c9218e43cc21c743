"""What is being evaluated: packs, or embeddings that already exist."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from facecov.arrays import Floats
from facecov.errors import InputError
from facecov.evaluation.results import Source
from facecov.faces.table import FaceTable
from facecov.models.pack import Fusion, Pack
from facecov.scoring.scorer import Scorer

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    table: FaceTable  # embedded
    pack: Pack | None = None
    device: str | None = None
    tpe: Mapping[str, Floats] = field(default_factory=dict)  # these two serve where there is no pack
    fusion: Fusion = field(default_factory=Fusion)

    def scorer(self, table: FaceTable, threads: int) -> Scorer:
        """Of `table`: this entrant's own, or its templates."""
        if self.pack is not None:
            return Scorer.for_pack(self.pack, table, threads=threads)
        settings: dict[str, Any] = {"tpe": self.tpe, "fusion": self.fusion, "acquired": table.acquired}
        return Scorer(table.embeddings, table.detection_scores, threads=threads, **settings)

    def source(self) -> Source:
        table, pack, identity = self.table, self.pack, self.table.identity
        fusion = pack.fusion if pack else self.fusion
        source = Source(
            self.name, tuple(table.embeddings), len(table), self._failures(), fusion.thr, fusion.alpha
        )
        source = replace(
            source, tpe=tuple(self.tpe), identity=identity.to_json() if identity else None, device=self.device
        )
        if pack is None or identity is None:
            return source
        return replace(
            source,
            tpe=tuple(network.card.name for network in pack.networks if network.tpe is not None),
            weights={network.card.name: float(network.weight) for network in pack.networks},
            scoring_digest=pack.scoring_digest(identity),
            sha256={card.name: card.sha256 for card in pack.cards},
        )

    def require_faces(self) -> None:
        table = self.table
        if not table.acquired.any():
            example = f"; {table.paths[0]}: {table.messages[0]}" * bool(table.messages[0])
            raise InputError(
                f"{self.name}: none of the {len(table):,} faces was acquired ({self._causes()}){example}"
            )

    def notes(self, *, pack_threshold: bool) -> list[str]:
        notes = []
        if failed := int((~self.table.acquired).sum()):
            notes.append(
                f"{self.name}: {failed:,} of {len(self.table):,} faces were not acquired ({self._causes()}). "
                "Their genuine pairs count as false non-matches, and their impostor pairs are not in FMR."
            )
        if self.pack is None:
            if self.table.identity is not None:
                notes.append("No pack was named, so the table's networks are scored without TPE or weights.")
            elif len(self.table.embeddings) > 1:
                notes.append("The embeddings are fused. To compare them with each other, add --no-fuse.")
            return notes
        if self.pack.random_weights:
            notes.append(f"{self.name} has random weights, so its results say nothing about accuracy.")
        if self.pack.fitted_subjects or self.pack.keyed_subjects:
            for note in self._overlap_notes(self.pack):
                notes.append(note)
                _log.warning("%s", note)
        elif (
            pack_threshold and self.table.identity and (origin := self.pack.calibration(self.table.identity))
        ):
            notes.append(
                f"The threshold of {self.name} comes from {origin.description or 'unlisted people'}. "
                "Only other people can test it."
            )
        return notes

    def _overlap_notes(self, pack: Pack) -> Iterator[str]:
        subjects = set(self.table.subjects)
        if seen := len(pack.fitted_on(subjects)):
            yield (
                f"{seen:,} of the {len(subjects):,} subjects have the names of people that "
                f"{self.name} was fitted on. If they are the same people, its results here are too good."
            )
        if keys := pack.missing_keys():
            yield (
                f"Not checked: whether {self.name} was fitted on these people. Its key ({keys}) is not on "
                "this machine. If it was, its results here are too good."
            )

    def _failures(self) -> dict[str, int]:
        return dict(sorted(Counter(self.table.statuses[~self.table.acquired].tolist()).items()))

    def _causes(self) -> str:
        return ", ".join(f"{count:,} {code}" for code, count in self._failures().items())
