"""Which rows of a face table show whom, and dividing them so that no person is on both sides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Indices
from facecov.faces.table import FaceTable, usable_embeddings


@dataclass(frozen=True, eq=False)
class People:
    """Some rows of a table. Each person's rows are adjacent."""

    rows: Indices
    sizes: Indices  # faces of each person

    @classmethod
    def of(cls, table: FaceTable) -> People:
        """The faces that can be compared, in an order that does not depend on the table's."""
        usable = table.acquired
        for vectors in table.embeddings.values():
            usable = usable & usable_embeddings(vectors)
        names = list(zip(table.subjects, table.paths, strict=True))
        rows = np.array(sorted(np.flatnonzero(usable).tolist(), key=names.__getitem__), np.int64)
        return cls(rows, np.unique(table.subjects[rows], return_counts=True)[1])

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
        """How many have two faces or more."""
        return int(np.count_nonzero(self.sizes > 1))

    @property
    def impostor_pairs(self) -> int:
        return (len(self.rows) ** 2 - int(self.sizes @ self.sizes)) // 2

    @property
    def pairs_of_people(self) -> float:
        """How many independent pairs of people the impostor pairs are worth, by Kish's formula."""
        squares = self.sizes.astype(np.float64) ** 2
        spread = (squares.sum() ** 2 - squares @ squares) / 2
        return float(self.impostor_pairs**2 / spread) if spread else 0.0

    def take(self, chosen: Indices) -> People:
        chosen = np.sort(chosen)
        return People(self.rows[np.isin(self.person, chosen)], self.sizes[chosen])

    def joined(self, other: People) -> People:
        return People(np.concatenate([self.rows, other.rows]), np.concatenate([self.sizes, other.sizes]))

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
        shuffled = np.lexsort((random.random(len(self.rows)), self.person))
        kept = np.sort(shuffled[np.arange(len(self.rows)) - self.starts[self.person] < each])
        fewer = People(self.rows[kept], np.minimum(self.sizes, each))
        order = np.lexsort((random.random(len(self)), fewer.sizes == 1))
        return fewer.take(order[np.cumsum(fewer.sizes[order]) <= faces])
