"""What is being timed, in a form that another process can take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from facecov._util.files import StrPath
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack
from facecov.verifier import Verifier

_ANY_THRESHOLD = 0.5


@dataclass(frozen=True)
class Workload:
    model: StrPath
    face: Policy
    settings: dict[str, Any]  # keywords of Pipeline

    @property
    def rule(self) -> FaceRule:
        return FaceRule(self.face)

    def pipeline(self, **changes: Any) -> Pipeline:
        return Pipeline(load_pack(self.model), **(self.settings | changes))

    def verifier(self) -> Verifier:
        """Its decisions are thrown away, so random weights will do, and it needs no calibration."""
        pack = load_pack(self.model)
        networks = tuple(replace(net, card=replace(net.card, random_weights=False)) for net in pack.networks)
        return Verifier(
            replace(pack, networks=networks), threshold=_ANY_THRESHOLD, face=self.face, **self.settings
        )


def repeated(files: Sequence[StrPath], count: int) -> FaceTable:
    """A table of `count` photos, which goes round `files` as often as that takes."""
    return FaceTable.pending([str(files[row % len(files)]) for row in range(count)], [""] * count)
