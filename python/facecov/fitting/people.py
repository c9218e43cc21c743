"""Which rows of a face table show whom, and dividing them so that no person is on both sides."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from facecov._util.arrays import Codes, Flags, Indices
from facecov.faces.table import FaceTable, usable_embeddings
from facecov.protocols.across import NO_KIND, kinds_of


@dataclass(frozen=True, eq=False)
class People:
    """Some rows of a table. Each person's rows are adjacent."""

    rows: Indices
    sizes: Indices  # faces of each person
    kinds: Codes | None = None  # for each row of the table; if given, only faces of two kinds are a pair

    @classmethod
    def of(cls, table: FaceTable, across: str | None = None) -> People:
        """The faces that can be compared, in an order that does not depend on the table's."""
        kinds = kinds_of(table, across) if across else None
        usable = table.acquired if kinds is None else table.acquired & (kinds != NO_KIND)
        for vectors in table.embeddings.values():
            usable = usable & usable_embeddings(vectors)
        return cls.among(table, np.flatnonzero(usable), kinds)

    @classmethod
    def among(cls, table: FaceTable, rows: Indices, kinds: Codes | None) -> People:
        names = list(zip(table.subjects, table.paths, strict=True))
        rows = np.array(sorted(rows.tolist(), key=names.__getitem__), np.int64)
        return cls(rows, np.unique(table.subjects[rows], return_counts=True)[1], kinds)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def person(self) -> Indices:
        """For each of `rows`, its person, from 0."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def with_pairs(self) -> int:
        """How many have a genuine pair."""
        return int(np.count_nonzero(np.bincount(self.person, self._partners(self.person))))

    @property
    def genuine_pairs(self) -> int:
        return int(self._partners(self.person).sum()) // 2

    @property
    def impostor_pairs(self) -> int:
        return int(self._partners(np.zeros_like(self.rows)).sum()) // 2 - self.genuine_pairs

    @property
    def pairs_of_people(self) -> float:
        """How many independent pairs of people the impostor pairs are worth, by Kish's formula."""
        partners = np.bincount(self.person, self._partners(np.zeros_like(self.rows)))
        weights = partners / max(1, len(self.rows) - 1)  # without kinds, each person's number of faces
        squares = weights**2
        pairs, spread = (weights.sum() ** 2 - squares.sum()) / 2, (squares.sum() ** 2 - squares @ squares) / 2
        return float(pairs**2 / spread) if spread > 0 else 0.0

    def are_pairs(self, a: Indices, b: Indices) -> Flags:
        """`a` and `b` index `rows`."""
        kinds = self._kinds()
        return np.asarray(kinds[a] != kinds[b])

    def genuine(self) -> tuple[Indices, Indices]:
        """Each genuine pair, as two indices into `rows`."""
        places = np.arange(len(self.rows))
        later = (self.starts + self.sizes)[self.person] - places - 1
        a = places.repeat(later)
        b = a + 1 + np.arange(len(a)) - (np.cumsum(later) - later).repeat(later)
        kept = self.are_pairs(a, b)
        return a[kept], b[kept]

    def _kinds(self) -> Indices:
        """Without kinds, each face is one of its own."""
        return np.arange(len(self.rows)) if self.kinds is None else self.kinds[self.rows].astype(np.int64)

    def _partners(self, sets: Indices) -> Indices:
        """For each of `rows`, with how many others of its set it makes a pair."""
        _, alike, counts = np.unique(sets << 32 | self._kinds(), return_inverse=True, return_counts=True)
        return np.asarray(np.bincount(sets)[sets] - counts[alike])

    def take(self, chosen: Indices) -> People:
        chosen = np.sort(chosen)
        return replace(self, rows=self.rows[np.isin(self.person, chosen)], sizes=self.sizes[chosen])

    def joined(self, other: People) -> People:
        return replace(self, rows=np.append(self.rows, other.rows), sizes=np.append(self.sizes, other.sizes))

    def without(self, other: People) -> People:
        """Those who have no face in `other`."""
        return self.take(np.setdiff1d(np.arange(len(self)), self.person[np.isin(self.rows, other.rows)]))

    def divide(self, share: float, random: np.random.Generator) -> tuple[People, People]:
        """`share` of the people and the rest, alike in their numbers of faces."""
        order = np.lexsort((random.random(len(self)), self.sizes))
        first = np.diff(np.floor(np.arange(len(self) + 1) * share + random.random())) > 0
        return self.take(order[first]), self.take(order[~first])

    def sample(self, faces: int, each: int, random: np.random.Generator) -> People:
        """At most `faces` faces and `each` of a person. People who have a genuine pair come first."""
        # Kinds take turns, so that the one ID photo among many selfies stays.
        keys = self.person << 32 | self._kinds()
        chance = random.random(len(keys))
        by_kind, turns = np.lexsort((chance, keys)), np.empty_like(keys)
        turns[by_kind] = np.arange(len(keys)) - np.searchsorted(keys[by_kind], keys[by_kind])
        shuffled = np.lexsort((chance, turns, self.person))
        kept = np.sort(shuffled[np.arange(len(self.rows)) - self.starts[self.person] < each])
        fewer = replace(self, rows=self.rows[kept], sizes=np.minimum(self.sizes, each))
        order = np.lexsort((random.random(len(self)), fewer.sizes == 1))
        return fewer.take(order[np.cumsum(fewer.sizes[order]) <= faces])
