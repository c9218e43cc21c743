"""pack.toml: the list of what a pack holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from facecov.errors import InputError
from facecov.models.card import Card
from facecov.models.pack import Calibration, Fusion
from facecov.models.records import from_table, read_toml, to_table, write_toml
from facecov.models.signature import digest_of

FORMAT = 3


@dataclass(frozen=True)
class NetworkEntry:
    card: str | Card  # text names a card of the catalogue
    weight: float = 1.0
    tpe: str | None = None  # the SHA-256 of its .npy file
    int8: Card | None = None
    guard: str | None = None  # the SHA-256 of its .npz file


@dataclass(frozen=True)
class SubjectsEntry:
    key: str
    sha256: str  # of the file that lists their keyed hashes


@dataclass(frozen=True)
class OperatingPoint:
    fmr: float
    threshold: float


@dataclass(frozen=True)
class CalibrationEntry:
    digest: str
    thresholds: tuple[OperatingPoint, ...]
    description: str = ""
    impostor_pairs: int = 0
    subjects: int = 0

    def calibration(self) -> Calibration:
        thresholds = {point.fmr: point.threshold for point in self.thresholds}
        return Calibration(self.digest, thresholds, self.description, self.impostor_pairs, self.subjects)


def calibration_entries(calibrations: Iterable[Calibration]) -> tuple[CalibrationEntry, ...]:
    return tuple(
        CalibrationEntry(
            found.digest,
            tuple(
                OperatingPoint(float(fmr), float(found.thresholds[fmr]))
                for fmr in sorted(found.thresholds, reverse=True)
            ),
            found.description,
            int(found.impostor_pairs),
            int(found.subjects),
        )
        for found in calibrations
    )


@dataclass(frozen=True)
class Manifest:
    name: str
    detector: str | Card
    networks: tuple[NetworkEntry, ...]
    description: str = ""
    fusion: Fusion = field(default_factory=Fusion)
    fitted_subjects: str | None = None  # format 1 only: the SHA-256 of a file of hashes without a key
    keyed_subjects: tuple[SubjectsEntry, ...] | None = None
    calibrations: tuple[CalibrationEntry, ...] = ()


def read_manifest(file: Path) -> Manifest:
    table = read_toml(file)
    version, checksum = table.pop("format", None), table.pop("checksum", None)
    if type(version) is not int or version < 1:
        raise InputError(f"{file} is damaged, or is not a pack: it has no format version")
    if version > FORMAT:
        raise InputError(
            f"{file} has pack format {version}, and this facecov reads {FORMAT}: upgrade facecov"
        )
    manifest = from_table(Manifest, table, file)
    if checksum not in (None, digest_of(table)):
        raise InputError(
            f"{file} is damaged: it does not match its checksum. Copy the pack again or, "
            "if you edited it on purpose, delete the checksum line"
        )
    return manifest


def written_by_facecov(file: Path) -> bool:
    try:
        read_manifest(file)
    except InputError:
        return False
    return "checksum" in read_toml(file)


def write_manifest(manifest: Manifest, file: Path) -> None:
    table = to_table(manifest)
    from_table(Manifest, table, file)  # never write what would not open
    # The lowest that holds it, so that older devices open what they can.
    version = 3 if any(entry.guard for entry in manifest.networks) else 2 if manifest.keyed_subjects else 1
    # The checksum comes first, so that a truncated file keeps it.
    write_toml(file, {"format": version, "checksum": digest_of(table), **table})
