"""What made an embedding. Embeddings and calibrations of different signatures never mix."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from facecov.models.card import Card

# Raise it with any change to decoding, detection or alignment that moves embeddings.
PIPELINE_VERSION = 1


def digest_of(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def card_digest(card: Card) -> str:
    """Covers the weights and how they are fed and read, and nothing that only describes them."""
    numbers = [*card.normalisation.mean, *card.normalisation.std]
    if card.crop is not None:
        numbers += [*card.crop.size, *(value for point in card.crop.template for value in point)]
    floats = [float(number) for number in numbers]
    return digest_of([card.sha256, card.normalisation.channels, floats, card.decoder, card.output])


@dataclass(frozen=True)
class ModelSignature:
    """The device and the forms of "auto" are no part of it: they move scores too little to matter."""

    detector: str  # its card's digest
    networks: tuple[str, ...]  # names
    network_digests: tuple[str, ...]
    mirror: bool
    precision: str = "float"  # or "int8", for the form that a pack was fitted with
    pipeline: int = PIPELINE_VERSION

    @property
    def digest(self) -> str:
        return digest_of(self.to_json())

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"networks": list(self.networks), "network_digests": list(self.network_digests)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ModelSignature":
        """Raises KeyError or TypeError where `stored` is not what `to_json` gave."""
        return cls(**{**stored, **{name: tuple(stored[name]) for name in ("networks", "network_digests")}})

    def difference(self, other: "ModelSignature") -> str:
        """How this differs from `other`, in words for an error message."""
        switch = {True: "on", False: "off"}
        checks = [
            (self.detector != other.detector, "another detector"),
            (
                self.networks != other.networks,
                f"networks {', '.join(self.networks)}, not {', '.join(other.networks)}",
            ),
            (
                self.networks == other.networks
                and self.precision == other.precision
                and self.network_digests != other.network_digests,
                "other weights or preprocessing",
            ),
            (self.mirror != other.mirror, f"mirror {switch[self.mirror]}, not {switch[other.mirror]}"),
            (self.precision != other.precision, f"precision {self.precision}, not {other.precision}"),
            (self.pipeline != other.pipeline, f"pipeline version {self.pipeline}, not {other.pipeline}"),
        ]
        return "; ".join(words for differs, words in checks if differs)
