"""IJB-A, IJB-B and IJB-C: finds the protocol's files, and joins their rows into templates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from facecov._util.arrays import Indices
from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable, blank_like
from facecov.protocols.ijb import insightface
from facecov.protocols.ijb.annotations import read_annotations
from facecov.protocols.ijb.metadata import IJBC_NOTE, read_metadata
from facecov.protocols.label_columns import Vocabulary
from facecov.protocols.pair_files import TemplateIndex, stream_matches
from facecov.protocols.protocol import ListedPairs, PairBlock, Protocol, Templates

SETTINGS = ("covariate", "plain")

_PROTOCOL_FOLDERS = (".", "protocol", "protocols")
_IJBA_FOLDERS = (".", "split*", "*/split*")
_IMAGE_FOLDERS = (".", "images", "..", "../images", "../..")


@dataclass(frozen=True)
class _Layout:
    name: str
    setting: str
    matches: str
    metadata: tuple[tuple[str, ...], ...]  # alternatives, each a set of files
    annotations: tuple[str, ...] = ()  # alternatives: the file that has the covariates, if it is another


def _numbered_test(setting: str, folder: str) -> _Layout:
    templates = (f"{folder}/enroll_templates.csv", f"{folder}/verif_templates.csv")
    annotations = ("ijbc_metadata_with_age.csv", "ijbc_metadata.csv")
    return _Layout("ijb-c", setting, f"{folder}/match.csv", (templates,), annotations)


_LAYOUTS = (
    _Layout(
        "ijb-c", "covariate", "ijbc_11_covariate_matches.csv", (("ijbc_11_covariate_probe_reference.csv",),)
    ),
    _Layout(
        "ijb-b",
        "covariate",
        "ijbb_11_covariate_matches.csv",
        (
            ("ijbb_11_covariate_probe_reference_metadata.csv",),
            ("ijbb_11_covariate_probe_metadata.csv", "ijbb_11_covariate_reference_metadata.csv"),
        ),
    ),
    _numbered_test("covariate", "test2"),
    _Layout(
        "ijb-c",
        "plain",
        "ijbc_11_G1_G2_matches.csv",
        (("ijbc_1N_gallery_G1.csv", "ijbc_1N_gallery_G2.csv", "ijbc_1N_probe_mixed.csv"),),
    ),
    _Layout(
        "ijb-b",
        "plain",
        "ijbb_11_S1_S2_matches.csv",
        (("ijbb_1N_gallery_S1.csv", "ijbb_1N_gallery_S2.csv", "ijbb_1N_probe_mixed.csv"),),
    ),
    _numbered_test("plain", "test1"),
)


@dataclass(frozen=True)
class _Split:
    metadata: Sequence[Path]
    matches: Path
    annotations: Path | None = None


@short_errors()
def ijb(folder: StrPath, setting: str | None = None) -> Protocol:
    """The 1:1 protocol in `folder`. `setting` is `covariate`, the default where it is there, or `plain`."""
    if setting not in (None, *SETTINGS):
        raise InputError(f"IJB's setting is 'covariate' or 'plain', not {setting!r}")
    root = Path(folder)
    for layout in _LAYOUTS:
        for home in (root / name for name in _PROTOCOL_FOLDERS):
            if setting in (None, layout.setting) and (home / layout.matches).exists():
                present = (files for files in layout.metadata if (home / files[0]).exists())
                metadata = [home / file for file in next(present, layout.metadata[0])]
                annotations = next(
                    (home / name for name in layout.annotations if (home / name).exists()), None
                )
                split = _Split(metadata, home / layout.matches, annotations)
                protocol = _read(f"{layout.name}-{layout.setting}", root, [split])
                if layout.annotations and annotations is None:
                    note = (
                        f"{layout.annotations[0]} is missing: there are no covariates, and no media to pool."
                    )
                    return replace(protocol, notes=(*protocol.notes, note))
                return protocol
    if splits := _ijba_splits(root):
        protocol = _read("ijb-a", root, splits)
        return replace(protocol, notes=(f"{len(splits)} of IJB-A's 10 splits are present.",))
    if setting != "covariate" and insightface.is_present(root):
        return insightface.read(root)
    example = next(layout.matches for layout in _LAYOUTS if setting in (None, layout.setting))
    raise InputError(
        f"{root}: no IJB match file was found, such as protocols/{example}, "
        "verify_comparisons_1.csv or meta/ijbc_template_pair_label.txt"
    )


def _ijba_splits(root: Path) -> list[_Split]:
    for pattern in _IJBA_FOLDERS:
        found = sorted(
            root.glob(f"{pattern}/verify_comparisons_*.csv"), key=lambda file: (len(file.name), file)
        )
        if found:
            return [
                _Split([file.with_name(file.name.replace("comparisons", "metadata"))], file) for file in found
            ]
    return []


def _read(name: str, root: Path, splits: Sequence[_Split]) -> Protocol:
    is_ijbc = name.startswith("ijb-c")
    tables, templates, media, indexes = [], [], [], []
    count = 0
    for split in splits:
        faces, ids, medium = _join(split, age_is_coded=not is_ijbc)
        distinct, of_face = np.unique(ids, return_inverse=True)
        tables.append(faces)
        templates.append(count + of_face)
        media.append(medium)
        indexes.append(TemplateIndex(distinct, count))
        count += len(distinct)
    fold_count = len(splits) if len(splits) > 1 else 0

    def read() -> Iterator[PairBlock]:
        for fold, (split, index) in enumerate(zip(splits, indexes, strict=True)):
            yield from stream_matches(split.matches, index, fold if fold_count else None)

    faces = _stack(tables)
    homes = (root / place for place in _IMAGE_FOLDERS)
    image_root = next((home for home in homes if (home / faces.paths[0]).parent.is_dir()), root)
    return Protocol(
        name,
        replace(faces, root=image_root),
        ListedPairs(read, fold_count),
        Templates(np.concatenate(templates), np.concatenate(media), count),
        FaceRule("largest", assume_face=True),
        notes=(IJBC_NOTE,) if is_ijbc and "age" in faces.covariates else (),
        files=tuple(file for split in splits for file in (*split.metadata, split.matches)),
    )


def _join(split: _Split, *, age_is_coded: bool) -> tuple[FaceTable, Indices, Indices]:
    """Faces, their template ids and their media. A template that two files list is taken from the first."""
    tables, media = [], []
    ids, subjects = np.empty(0, np.int64), np.empty(0, np.int32)
    subject_codes, medium_codes = Vocabulary(), Vocabulary()
    annotations = read_annotations(split.annotations) if split.annotations else None
    for file in split.metadata:
        rows, faces, medium = read_metadata(file, annotations, age_is_coded=age_is_coded)
        listed = rows.integers("template_id").astype(np.int64)
        people = subject_codes.add(*rows.ids("subject_id"))
        _, first, template = np.unique(np.concatenate([ids, listed]), return_index=True, return_inverse=True)
        first_listing = first[template[len(ids) :]]  # of each row's template, over all files so far
        expected = np.concatenate([subjects, people])[first_listing]
        rows.refuse(people != expected, "template_id", "is listed earlier with another subject")
        new = first_listing >= len(ids)
        tables.append(faces if new.all() else faces.take(new))
        media.append(medium_codes.add(*medium)[new].astype(np.int64))
        ids, subjects = np.concatenate([ids, listed[new]]), np.concatenate([subjects, people[new]])
    return _stack(tables), ids, np.concatenate(media)


def _stack(tables: Sequence[FaceTable]) -> FaceTable:
    """A covariate that some file lacks is missing in that file's rows."""
    if len(tables) == 1:
        return tables[0]
    columns = {name: values for table in tables for name, values in table.covariates.items()}
    filled = []
    for table in tables:
        blanks = {name: blank_like(values, len(table)) for name, values in columns.items()}
        filled.append(replace(table, covariates=blanks | table.covariates))
    return FaceTable.concatenate(filled)
