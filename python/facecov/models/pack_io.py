"""Packs on disk: those that ship with facecov, and folders. docs/pack-format.md has the layout."""

import hashlib
import io
import logging
import shlex
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facecov._util.files import StrPath, atomic_path, check_writable, sha256_of
from facecov.errors import InputError
from facecov.models.card_io import CATALOGUE, catalogue, check_card, load_card
from facecov.models.guard import Guard
from facecov.models.manifest import (
    Manifest,
    NetworkEntry,
    SubjectsEntry,
    calibration_entries,
    read_manifest,
    write_manifest,
    written_by_facecov,
)
from facecov.models.pack import UNNAMED_DATA, Calibration, Fusion, Network, Pack, data_label
from facecov.models.subjects import KeyedSubjects, apply_key, subject_hash
from facecov.models.weights import obtain_weights, stored_name

MANIFEST = "pack.toml"

_SHIPPED = CATALOGUE / "packs"
_NAME_DIGITS = 16
_TPE = "tpe-{}.npy"
_GUARD = "guard-{}.npz"
_SUBJECTS = "subjects-{}.npy"


def shipped_packs() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in _SHIPPED.glob("*.toml")))


def load_pack(name_or_dir: StrPath) -> Pack:
    """A shipped pack by its name, or else the pack in a folder.

    Args:
        name_or_dir: A name such as "default", a pack's folder, or its pack.toml.

    Raises:
        InputError: There is no such pack, or it is damaged.

    Example:
        verifier = facecov.Verifier(facecov.load_pack("default"))
    """
    if name_or_dir in shipped_packs():
        if Path(name_or_dir, MANIFEST).exists():
            logging.getLogger(__name__).warning(
                "using facecov's pack %s; ./%s names the folder", name_or_dir, name_or_dir
            )
        return _read(_SHIPPED / f"{name_or_dir}.toml", None)
    path = Path(name_or_dir)
    file = path if path.name == MANIFEST else path / MANIFEST
    if not file.is_file():
        raise InputError(f"{name_or_dir} is not a pack: {_way_to_a_pack(path)}")
    return _read(file, file.absolute().parent)


def _way_to_a_pack(path: Path) -> str:
    if path.suffix.lower() == ".onnx":
        return "`facecov models add` writes a card for it, and `facecov models pack` makes a pack of that"
    embedders = [card.name for card in catalogue() if card.role == "embedder"]
    if path.suffix.lower() == ".toml" or str(path) in embedders:
        return f"make one with `facecov models pack {shlex.quote(str(path))} --out DIR`"
    return f"give a folder that holds {MANIFEST}, or one of {', '.join(shipped_packs())}"


def save_pack(pack: Pack, folder: StrPath, *, weights: bool = False, folders: Sequence[StrPath] = ()) -> None:
    """Write a pack's folder.

    Each part is named by its hash and pack.toml comes last, so a save that is cut short leaves the
    pack that was there before. Its people are written only under a key, which stays outside the folder.

    Args:
        pack: From `load_pack` or `fit`.
        folder: Where to write it. A pack that is there is replaced.
        weights: Copy the ONNX files into the folder, for use offline.
        folders: Folders of weights, searched before any download.

    Raises:
        InputError: The pack is not valid, or cannot be written to `folder`.
        FacecovError: The weights cannot be found or downloaded.

    Example:
        facecov.save_pack(facecov.load_pack("default"), "offline", weights=True)
    """
    file = Path(folder) / MANIFEST
    _check(pack, file)
    check_destination(folder)
    old_parts = _part_names(read_manifest(file)) if file.exists() else set()
    # An int8 form exists nowhere else, so it is always copied.
    copied = [*(pack.cards if weights else ()), *(network.int8 for network in pack.networks if network.int8)]
    sources = {card: obtain_weights(card, folders) for card in copied}
    file.parent.mkdir(parents=True, exist_ok=True)
    pack = _without_names(pack, file.parent)
    for card, source in sources.items():
        if not source.resolve().is_relative_to(file.parent.resolve()):
            with atomic_path(file.with_name(stored_name(card))) as draft:
                shutil.copyfile(source, draft)

    def write(pattern: str, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        with atomic_path(file.with_name(_part_name(pattern, sha256))) as draft:
            draft.write_bytes(content)
        return sha256

    def store(pattern: str, array: NDArray[Any]) -> str:
        content = io.BytesIO()
        np.save(content, np.ascontiguousarray(array), allow_pickle=False)
        return write(pattern, content.getvalue())

    manifest = Manifest(
        name=pack.name,
        description=pack.description,
        detector=pack.detector,
        networks=tuple(
            NetworkEntry(
                network.card,
                float(network.weight),
                None if network.tpe is None else store(_TPE, np.asarray(network.tpe, "<f4")),
                network.int8,
                write(_GUARD, network.own_guard.content) if network.own_guard else None,
            )
            for network in pack.networks
        ),
        fusion=Fusion(float(pack.fusion.thr), float(pack.fusion.alpha)),
        keyed_subjects=tuple(
            SubjectsEntry(people.key, store(_SUBJECTS, np.array(sorted(people.hashes), "S")))
            for people in pack.keyed_subjects
        )
        or None,
        calibrations=calibration_entries(pack.calibrations),
    )
    write_manifest(manifest, file)
    for name in (old_parts | _subject_files(file.parent)) - _part_names(manifest):
        file.with_name(name).unlink(missing_ok=True)


def _without_names(pack: Pack, folder: Path) -> Pack:
    """With a key on its people's hashes, and on the name of their folder, which `facecov fit` notes."""
    if not pack.fitted_subjects:
        return pack
    hashes = pack.fitted_subjects
    origin, noted, data = pack.description.partition(", fitted on ")
    if noted:
        hashes |= {subject_hash(data_label(data))}
        calibrations = tuple(replace(each, description=UNNAMED_DATA) for each in pack.calibrations)
        pack = replace(pack, description=f"{origin}, fitted", calibrations=calibrations)
    keyed = dict.fromkeys([*pack.keyed_subjects, apply_key(hashes, folder)])
    return replace(pack, fitted_subjects=frozenset(), keyed_subjects=tuple(keyed))


def _subject_files(folder: Path) -> set[str]:
    """All that facecov wrote, with those that an interrupted save left outside any manifest."""
    files = (file for file in folder.glob(_SUBJECTS.format("*")) if file.is_file())
    return {file.name for file in files if file.name == _part_name(_SUBJECTS, sha256_of(file))}


def check_destination(folder: StrPath) -> None:
    """Refuse a folder that `save_pack` would refuse, before the work of fitting is spent."""
    file = Path(folder) / MANIFEST
    if file.parent.exists() and not file.parent.is_dir():
        raise InputError(f"{folder} is a file, and a pack is a folder")
    check_writable(file.parent)
    if file.exists() and not written_by_facecov(file):
        raise InputError(
            f"{file} is not as facecov wrote it, so it is not replaced: delete it, or choose another folder"
        )


def save_calibrations(file: StrPath, calibrations: Iterable[Calibration]) -> None:
    """Replace all calibrations in a pack's TOML file, such as models/packs/default.toml."""
    manifest = read_manifest(Path(file))
    write_manifest(replace(manifest, calibrations=calibration_entries(calibrations)), Path(file))


def _part_name(pattern: str, sha256: str) -> str:
    return pattern.format(sha256[:_NAME_DIGITS])


def _part_names(manifest: Manifest) -> set[str]:
    parts = [(_SUBJECTS, manifest.fitted_subjects), *((_TPE, entry.tpe) for entry in manifest.networks)]
    parts += [(_SUBJECTS, entry.sha256) for entry in manifest.keyed_subjects or ()]
    parts += [(_GUARD, entry.guard) for entry in manifest.networks]
    int8 = {stored_name(entry.int8) for entry in manifest.networks if entry.int8}
    return {_part_name(pattern, sha256) for pattern, sha256 in parts if sha256} | int8


def _read(file: Path, folder: Path | None) -> Pack:
    manifest = read_manifest(file)

    entries = [manifest.detector, *(network.card for network in manifest.networks)]
    cards = tuple(load_card(entry) if isinstance(entry, str) else entry for entry in entries)
    detector, *embedders = (replace(card, folder=folder, companions=cards) for card in cards)

    def read(pattern: str, sha256: str) -> bytes:
        part = file.parent / _part_name(pattern, sha256)
        if not part.is_file():
            raise InputError(f"{file.parent} is damaged: {part.name} is missing")
        content = part.read_bytes()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise InputError(f"{part} is damaged: it does not match its SHA-256 in {file.name}")
        return content

    def array(pattern: str, sha256: str) -> NDArray[Any]:
        return np.asarray(np.load(io.BytesIO(read(pattern, sha256)), allow_pickle=False))

    def hashes(sha256: str | None) -> frozenset[str]:
        return frozenset(each.decode() for each in array(_SUBJECTS, sha256)) if sha256 else frozenset()

    pack = Pack(
        name=manifest.name,
        detector=detector,
        networks=tuple(
            Network(
                card,
                array(_TPE, entry.tpe) if entry.tpe else None,
                entry.weight,
                entry.int8 and replace(entry.int8, folder=folder),
                Guard.from_content(read(_GUARD, entry.guard)) if entry.guard else None,
            )
            for card, entry in zip(embedders, manifest.networks, strict=True)
        ),
        fusion=manifest.fusion,
        calibrations=tuple(entry.calibration() for entry in manifest.calibrations),
        folder=folder,
        fitted_subjects=hashes(manifest.fitted_subjects),
        keyed_subjects=tuple(
            KeyedSubjects(entry.key, hashes(entry.sha256)) for entry in manifest.keyed_subjects or ()
        ),
        description=manifest.description,
    )
    _check(pack, file)
    return pack


def _check(pack: Pack, file: Path) -> None:
    for card in (*pack.cards, *(network.int8 for network in pack.networks if network.int8)):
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
