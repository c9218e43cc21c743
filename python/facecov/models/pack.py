"""A pack: all that a device needs to decide whether two photos show the same person."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np

from facecov._util.arrays import Floats
from facecov._util.choices import Precision
from facecov.errors import InputError
from facecov.models.card import Card
from facecov.models.guard import Guard, shipped_guard
from facecov.models.signature import ModelSignature, card_digest, digest_of
from facecov.models.subjects import KeyedSubjects, keyed_hash, read_key, subject_hash

PRECISIONS = get_args(Precision)
VERIFYING_FMR = 1e-4  # of the threshold that a pack gives unless another is asked for
UNNAMED_DATA = "labelled faces"


@dataclass(frozen=True, eq=False)
class Network:
    card: Card
    tpe: Floats | None = None  # (out, in), applied to unit vectors
    weight: float = 1.0
    int8: Card | None = None  # of the same network, quantised
    own_guard: Guard | None = None  # fitted for this pack

    @property
    def guard(self) -> Guard | None:
        """Its own, or else the one that facecov ships for this network."""
        return self.own_guard or shipped_guard(self.card)

    def card_for(self, precision: str) -> Card:
        """The card to open for embedding at this precision."""
        if precision not in PRECISIONS:
            raise InputError(f"the precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
        card = self.int8 if precision == "int8" else self.card
        if card is None:
            raise InputError(
                f"{self.card.name} has no int8 form in this pack: `facecov fit --precision int8` makes one"
            )
        return card


@dataclass(frozen=True)
class Fusion:
    """A pair whose lower detection score is at most `thr` has its score multiplied by `alpha`."""

    thr: float = 0.75
    alpha: float = 1.0


PAPER_FUSION = Fusion(thr=0.75, alpha=0.8)


@dataclass(frozen=True)
class Calibration:
    digest: str  # Pack.scoring_digest of the scores that it was measured on
    thresholds: Mapping[float, float]  # by FMR; only those that the data supports
    description: str = ""  # of the data
    impostor_pairs: int = 0
    subjects: int = 0


@dataclass(frozen=True, eq=False)
class Pack:
    name: str
    detector: Card
    networks: tuple[Network, ...]
    fusion: Fusion = Fusion()
    calibrations: tuple[Calibration, ...] = ()
    folder: Path | None = None  # where it was loaded from; None for a shipped pack
    # The subject_hashes of a fit that is not yet saved, or of format 1. Saving turns them into keyed ones.
    fitted_subjects: frozenset[str] = frozenset()
    description: str = ""
    keyed_subjects: tuple[KeyedSubjects, ...] = ()

    @property
    def cards(self) -> tuple[Card, ...]:
        return (self.detector, *(network.card for network in self.networks))

    @property
    def random_weights(self) -> bool:
        return any(card.random_weights for card in self.cards)

    def fitted_on(self, subjects: Iterable[str]) -> set[str]:
        """Those of `subjects` who were in its fit. Where `missing_keys` has any, there may be more."""
        hashes = {subject: subject_hash(subject) for subject in set(subjects)}
        found = {subject for subject, each in hashes.items() if each in self.fitted_subjects}
        for people in self.keyed_subjects:
            if key := read_key(people.key):
                found |= {name for name, each in hashes.items() if keyed_hash(key, each) in people.hashes}
        return found

    def missing_keys(self) -> str:
        """The files that `fitted_on` needs and this user lacks, as text for a message."""
        return ", ".join(f"{people.key}.key" for people in self.keyed_subjects if not read_key(people.key))

    def signature(self, *, mirror: bool, precision: str = "float") -> ModelSignature:
        """Of the embeddings. It has no TPE or fusion, so a face table serves a pack fitted on it."""
        cards = [network.card_for(precision) for network in self.networks]
        return ModelSignature(
            detector=card_digest(self.detector),
            networks=tuple(card.name for card in cards),
            network_digests=tuple(card_digest(card) for card in cards),
            mirror=mirror,
            precision="float" if precision == "auto" else precision,
        )

    def scoring_digest(self, signature: ModelSignature) -> str:
        """Of the scores: the embeddings' signature with the TPE, the weights and the fusion."""
        networks = [[_matrix_digest(network.tpe), float(network.weight)] for network in self.networks]
        return digest_of([signature.digest, networks, float(self.fusion.thr), float(self.fusion.alpha)])

    def calibration(self, signature: ModelSignature) -> Calibration | None:
        digest = self.scoring_digest(signature)
        return next((found for found in self.calibrations if found.digest == digest), None)

    def with_calibration(self, calibration: Calibration) -> "Pack":
        """A copy that has `calibration`, in place of any other of the same scores."""
        others = [other for other in self.calibrations if other.digest != calibration.digest]
        return replace(self, calibrations=(*others, calibration))

    def threshold(self, signature: ModelSignature, fmr: float) -> float:
        """The threshold of the highest calibrated FMR that does not exceed `fmr`."""
        if not 0 < fmr < 1:
            raise InputError(f"an FMR must lie between 0 and 1, not {fmr:g}")
        calibration = self.calibration(signature)
        if calibration is None or not calibration.thresholds:
            raise InputError(
                f"pack {self.name} has no threshold for these settings (mirror "
                f"{'on' if signature.mirror else 'off'}, {signature.precision}, pipeline version "
                f"{signature.pipeline}): calibrate it with `facecov fit`, or give --threshold"
            )
        stricter = [rate for rate in calibration.thresholds if rate <= fmr]
        if not stricter:
            lowest = min(calibration.thresholds)
            raise InputError(
                f"pack {self.name} is calibrated down to FMR {lowest:g}, not {fmr:g}: its "
                f"{calibration.impostor_pairs:,} impostor pairs support nothing lower. "
                f"Give --fmr {lowest:g}, or fit it on more people"
            )
        return calibration.thresholds[max(stricter)]


def data_label(description: str) -> str:
    """Stands among a pack's subjects for the name of their folder or table, which is hidden as they are."""
    return f"\0{description}"


def _matrix_digest(matrix: Floats | None) -> str | None:
    if matrix is None:
        return None
    return hashlib.sha256(repr(matrix.shape).encode() + np.asarray(matrix, "<f4").tobytes()).hexdigest()
