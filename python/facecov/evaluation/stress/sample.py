"""Which genuine pairs a stress test changes."""

import numpy as np

from facecov._util.arrays import Indices
from facecov.errors import InputError
from facecov.evaluation.templates import first_faces
from facecov.faces.table import FaceTable
from facecov.protocols.protocol import AllPairs, Protocol

DEFAULT_PAIRS = 300
MOST_PAIRS = 3000  # each changed photo meets every unchanged one, so the impostor pairs grow as its square


def sample_pairs(protocol: Protocol, faces: FaceTable, count: int, seed: int) -> tuple[Indices, Indices]:
    """Rows of `faces`: those to leave as they are, and those to change.

    No subject gives a second pair before every subject has given one, which keeps the intervals narrow.
    """
    random = np.random.default_rng(seed)
    subjects = np.unique(faces.subjects, return_inverse=True)[1]
    pairs = _genuine_pairs(protocol, faces, subjects, random)
    if not len(pairs):
        raise InputError("a stress test needs a genuine pair whose two faces were acquired")
    pairs = pairs[random.permutation(len(pairs))]
    by_subject = np.argsort(subjects[pairs[:, 0]], kind="stable")
    owners = subjects[pairs[by_subject, 0]]
    turn = np.empty(len(pairs), np.int64)
    turn[by_subject] = np.arange(len(pairs)) - np.searchsorted(owners, owners)
    chosen = pairs[np.argsort(turn, kind="stable")[:count]]
    return chosen[:, 0], chosen[:, 1]


def _genuine_pairs(
    protocol: Protocol, faces: FaceTable, subjects: Indices, random: np.random.Generator
) -> Indices:
    face = _stand_ins(protocol, faces)
    if isinstance(protocol.pairs, AllPairs):
        # Each face against the next of its subject: a fair sample that needs no list of all pairs.
        rows = random.permutation(face[face >= 0])
        rows = rows[np.argsort(subjects[rows], kind="stable")]
        blocks = iter([(rows[:-1], rows[1:])])
    else:
        blocks = ((face[block.a], face[block.b]) for block in protocol.pairs.blocks())
    genuine = [np.column_stack([a, b])[(a >= 0) & (b >= 0) & (subjects[a] == subjects[b])] for a, b in blocks]
    return np.concatenate([np.empty((0, 2), np.int64), *genuine])


def _stand_ins(protocol: Protocol, faces: FaceTable) -> Indices:
    """For each template, its first acquired face; -1 where it has none."""
    templates, acquired = protocol.templates, faces.acquired
    first = np.arange(len(faces)) if templates is None else first_faces(templates, acquired)
    return np.where(acquired[first], first, -1)
