"""One small reader for each data set or file format. Each returns a protocol for `facecov.evaluate`.

A reader has the name of its subcommand of `facecov-eval`, and raises InputError for a bad file.

Example:
    protocol = facecov.protocols.with_labels(facecov.protocols.folder("people"), "people.csv")
"""

from facecov.protocols.cfp_splits import cfp
from facecov.protocols.face_lists import folder, open_faces, table
from facecov.protocols.ijb import ijb
from facecov.protocols.labels import with_labels
from facecov.protocols.lfw_pairs import lfw
from facecov.protocols.pair_lists import pairs
from facecov.protocols.protocol import AllPairs, ListedPairs, Protocol, ScoreProtocol, Templates
from facecov.protocols.score_files import scores
from facecov.protocols.synthetic import demo
from facecov.protocols.validation_packs import bin

__all__ = [
    "AllPairs",
    "ListedPairs",
    "Protocol",
    "ScoreProtocol",
    "Templates",
    "bin",
    "cfp",
    "demo",
    "folder",
    "ijb",
    "lfw",
    "open_faces",
    "pairs",
    "scores",
    "table",
    "with_labels",
]
