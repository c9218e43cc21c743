"""Packs on disk: those that ship with facecov, and folders. docs/pack-format.md has the layout."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov.errors import InputError
from facecov.files import StrPath
from facecov.models.card_io import CATALOGUE, check_card, load_card
from facecov.models.manifest import calibration_entries, read_manifest, write_manifest
from facecov.models.pack import Calibration, Network, Pack

MANIFEST = "pack.toml"

_SHIPPED = CATALOGUE / "packs"
_NAME_DIGITS = 16
_TPE = "tpe-{}.npy"
_SUBJECTS = "subjects-{}.npy"


def shipped_packs() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in _SHIPPED.glob("*.toml")))


def load_pack(name_or_dir: StrPath) -> Pack:
    """A shipped pack by its name, or else the pack in a folder."""
    if name_or_dir in shipped_packs():
        return _read(_SHIPPED / f"{name_or_dir}.toml", None)
    path = Path(name_or_dir)
    file = path if path.name == MANIFEST else path / MANIFEST
    if not file.is_file():
        raise InputError(
            f"{name_or_dir} is not a pack: give a folder that holds {MANIFEST}, "
            f"or one of {', '.join(shipped_packs())}"
        )
    return _read(file, file.absolute().parent)


def save_calibrations(file: StrPath, calibrations: Iterable[Calibration]) -> None:
    """Replace all calibrations in a pack's TOML file, such as models/packs/default.toml."""
    manifest = read_manifest(Path(file))
    write_manifest(replace(manifest, calibrations=calibration_entries(calibrations)), Path(file))


def _read(file: Path, folder: Path | None) -> Pack:
    manifest = read_manifest(file)

    entries = [manifest.detector, *(network.card for network in manifest.networks)]
    cards = tuple(load_card(entry) if isinstance(entry, str) else entry for entry in entries)
    detector, *embedders = (replace(card, folder=folder, companions=cards) for card in cards)

    def array(pattern: str, sha256: str) -> "np.ndarray":
        part = file.with_name(pattern.format(sha256[:_NAME_DIGITS]))
        if not part.is_file():
            raise InputError(f"{file.parent} is damaged: {part.name} is missing")
        content = part.read_bytes()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise InputError(f"{part} is damaged: it does not match its SHA-256 in {file.name}")
        return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))

    subjects = (
        array(_SUBJECTS, manifest.fitted_subjects).astype(str) if manifest.fitted_subjects else np.empty(0)
    )
    pack = Pack(
        name=manifest.name,
        detector=detector,
        networks=tuple(
            Network(card, array(_TPE, entry.tpe) if entry.tpe else None, entry.weight)
            for card, entry in zip(embedders, manifest.networks, strict=True)
        ),
        fusion=manifest.fusion,
        calibrations=tuple(entry.calibration() for entry in manifest.calibrations),
        folder=folder,
        fitted_subjects=frozenset(subjects.tolist()),
        description=manifest.description,
    )
    _check(pack, file)
    return pack


def _check(pack: Pack, file: Path) -> None:
    for card in pack.cards:
        check_card(card, file)
    weights = [network.weight for network in pack.networks]
    matrices = [network.tpe for network in pack.networks if network.tpe is not None]
    rules = [
        (pack.detector.role == "detector", f"{pack.detector.name} is not a detector"),
        *((card.role == "embedder", f"{card.name} is not an embedder") for card in pack.cards[1:]),
        (bool(weights), "it has no network"),
        (len({card.name for card in pack.cards[1:]}) == len(weights), "two networks have the same name"),
        (min(weights, default=0) >= 0 and sum(weights) > 0, "weights must not be negative, nor all 0"),
        (pack.fusion.alpha > 0, "fusion.alpha must be above 0"),
        (all(tpe.ndim == 2 and np.isfinite(tpe).all() for tpe in matrices), "a TPE is not a finite matrix"),
    ]
    for holds, fault in rules:
        if not holds:
            raise InputError(f"{file}: {fault}")
