"""InsightFace's validation packs: lfw.bin, cfp_fp.bin, agedb_30.bin and their like."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.files import StrPath
from facecov.errors import short_errors
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.validation_pack import read_pack
from facecov.faces.table import FaceTable
from facecov.protocols.folds import FOLDS, consecutive_folds
from facecov.protocols.linking import link
from facecov.protocols.protocol import ListedPairs, Protocol

_THRESHOLD_STEP = 0.005  # InsightFace tries squared distances in steps of 0.01
_NOTE = "A pack names no subjects: images that are equal, or that genuine pairs link, count as one subject."


@short_errors()
def bin(file: StrPath) -> Protocol:
    """The pack's aligned crops in their own order, two for each pair. No code in the file is ever run."""
    path = Path(file)
    images, genuine = read_pack(path)
    first_seen: dict[bytes, int] = {}
    originals = np.array([first_seen.setdefault(image, row) for row, image in enumerate(images)], np.int32)
    a, b = np.arange(len(images), dtype=np.int32).reshape(-1, 2).T
    subjects = link([(originals[a[genuine]], originals[b[genuine]])], len(images))[originals]
    notes = [_NOTE]
    # Published packs have wrong labels that their users cannot mend, and the benchmark counts each as given.
    contradicted = b[~genuine & (subjects[a] == subjects[b])]
    subjects[contradicted] = len(images) + contradicted
    if len(contradicted):
        notes.append(f"{len(contradicted):,} impostor pairs contradict genuine ones. They count as labelled.")
    faces = FaceTable.pending(
        [f"{path.name}/{row}" for row in originals.tolist()],
        [f"{path.stem} {subject}" for subject in subjects.tolist()],
        root=path.parent,
    )
    pairs = ListedPairs.of(a, b, consecutive_folds(len(a)) if len(a) >= FOLDS else None)
    return Protocol(
        path.stem,
        faces,
        replace(pairs, threshold_step=_THRESHOLD_STEP),
        rule=FaceRule("center", assume_face=True, aligned=True),
        notes=tuple(notes),
        linked=True,
    )
