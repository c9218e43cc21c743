"""Lists of pairs: a user's CSV of paths, and IJB's files of template ids. Both are streamed."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from facecov._util.arrays import Codes, Indices, Texts
from facecov.errors import InputError
from facecov.faces.table import FaceTable
from facecov.protocols.columns import headers, read_labels, table_with_roles
from facecov.protocols.folds import MAX_FOLDS
from facecov.protocols.label_columns import Vocabulary
from facecov.protocols.paths import plain_paths
from facecov.protocols.protocol import ListedPairs, PairBlock
from facecov.protocols.sources import (
    Source,
    with_header,
)
from facecov.tables.rows import Rows, encode
from facecov.tables.text_table import TextTable

_MAX_DENSE_ID = 1 << 24


def read_pairs(source: Source, faces: FaceTable, names: Mapping[str, str]) -> ListedPairs:
    """Columns `a` and `b` hold paths of `faces`; `fold` and `label` are optional."""
    found = with_header(source, *headers([("a", "b")], names))
    file = table_with_roles(found, names, ("fold", "label"))
    subjects = encode(pa.array(faces.subjects, pa.string()))[0] if "label" in file.names else None
    known = plain_paths(pa.array(faces.paths, pa.string()))
    occurrences = np.bincount(pc.index_in(known, known), minlength=len(known))
    folds = Vocabulary()

    def convert(rows: Rows) -> tuple[Codes, Codes, tuple[Codes, Texts] | None]:
        # One lookup for both columns, since each builds a hash table of all the faces.
        cells = pa.concat_arrays([rows.filled("a"), rows.filled("b")])
        found = pc.index_in(cells, known)
        if found.null_count:
            found = pc.index_in(plain_paths(cells), known)
        a, b = np.asarray(found.fill_null(-1)).reshape(2, -1)
        for name, side in (("a", a), ("b", b)):
            rows.refuse(side < 0, name, "is not a path of the face table")
            rows.refuse(occurrences[side] > 1, name, "is the path of several faces")
        rows.refuse(a == b, "b", "is paired with itself")
        if subjects is not None:
            contradicted = read_labels(rows) != (subjects[a] == subjects[b])
            rows.refuse(contradicted, "label", "contradicts the subjects that the face table gives a and b")
        if "fold" not in rows.columns:
            return a, b, None
        numbers, codes = np.unique(rows.integers("fold"), return_inverse=True)
        return a, b, (codes.astype(np.int32), numbers.astype(str).astype(object))

    def read() -> Iterator[PairBlock]:
        for a, b, fold in file.stream(convert, {}, chunk_bytes=known.nbytes):
            yield PairBlock(a, b, None if fold is None else folds.add(*fold))
            if len(folds) > MAX_FOLDS:
                raise InputError(f"{file.path}: the column fold has more than {MAX_FOLDS} values")

    if "fold" in file.names:
        for _ in read():  # fills `folds`, whose number must be known beforehand
            pass
    if len(folds) == 1:
        return ListedPairs(lambda: (PairBlock(block.a, block.b) for block in read()))
    return ListedPairs(read, len(folds))


class TemplateIndex:
    """Turns template ids into their positions, counted from `first`."""

    def __init__(self, sorted_ids: Indices, first: int = 0) -> None:
        self._ids = sorted_ids
        self._first = first
        self._dense: Codes | None = None
        if sorted_ids[0] >= 0 and sorted_ids[-1] < _MAX_DENSE_ID:
            self._dense = np.full(sorted_ids[-1] + 2, -1, np.int32)  # larger ids are clipped to the last
            self._dense[sorted_ids] = first + np.arange(len(sorted_ids))

    def find(self, rows: Rows, name: str) -> Codes:
        ids = rows.integers(name)
        if self._dense is not None and ids.min(initial=0) >= 0:
            found = self._dense.take(ids, mode="clip")
        else:
            at = np.searchsorted(self._ids, ids).clip(max=len(self._ids) - 1)
            found = np.where(self._ids[at] == ids, self._first + at, -1).astype(np.int32)
        if found.min(initial=0) < 0:
            rows.refuse(found < 0, name, "is not among the protocol's templates")
        return found


def stream_matches(path: Path, index: TemplateIndex, fold: int | None = None) -> Iterator[PairBlock]:
    """Two template ids a row, and no header."""
    names = ("first template", "second template")

    def convert(rows: Rows) -> PairBlock:
        a, b = (index.find(rows, name) for name in names)
        return PairBlock(a, b, None if fold is None else np.full_like(a, fold))

    return TextTable.headerless(path, names).stream(convert, dict.fromkeys(names, pa.int32()))
