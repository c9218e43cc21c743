"""What happens after embedding: how fast pairs are scored, and how far a faster form moves the scores."""

from dataclasses import replace

import numpy as np

from facecov._util.threads import map_in_order
from facecov.bench.results import Drift, PairRates
from facecov.bench.timing import repeat_for
from facecov.evaluation.roc import Block, exact_roc
from facecov.faces.table import FaceTable
from facecov.models.pack import Pack
from facecov.scoring.scorer import Scorer

_FACES = 8192
_TILE = 512
_PAIRS = 1 << 21
_BLOCK_PAIRS = 1 << 18
_GENUINE_SHARE, _GENUINE_LEAD = 0.1, 0.3


def drift(pack: Pack, table: FaceTable, reference: FaceTable) -> Drift | None:
    """Over all pairs of the faces that both acquired, or None without any. `reference` may end early."""
    rows = np.flatnonzero(table.acquired[: len(reference)] & reference.acquired)
    if len(rows) < 2:
        return None
    a, b = (rows[side] for side in np.triu_indices(len(rows), 1))
    moved, exact = (Scorer.for_pack(pack, each).score(a, b)[-1] for each in (table, reference))
    gaps = np.abs(moved.astype(np.float64) - exact)
    cosines = [
        (vectors[rows] * reference.embeddings[name][rows]).sum(axis=1).min()
        for name, vectors in table.embeddings.items()
    ]
    return Drift(
        len(gaps), float(gaps.mean()), float(np.quantile(gaps, 0.99)), float(gaps.max()), float(min(cosines))
    )


def pair_rates(seconds: float, pack: Pack, example: FaceTable, threads: int) -> PairRates:
    """With the pack's TPE and fusion, on random embeddings as long as those in `example`."""
    rng = np.random.default_rng(0)
    embeddings = {
        name: rng.standard_normal((_FACES, vectors.shape[1]), np.float32)
        for name, vectors in example.embeddings.items()
    }
    faces = replace(example.take(np.full(_FACES, example.acquired.argmax())), embeddings=embeddings)
    scorer = Scorer.for_pack(pack, faces, threads=threads)
    a, b = rng.integers(_FACES, size=(2, _PAIRS), dtype=np.int32)
    genuine = rng.random(_PAIRS) < _GENUINE_SHARE
    scores = scorer.score(a, b)[-1] + np.float32(_GENUINE_LEAD) * genuine
    spans = [slice(start, start + _BLOCK_PAIRS) for start in range(0, _PAIRS, _BLOCK_PAIRS)]
    blocks = [Block.of(scores[span], genuine[span]) for span in spans]

    def score_band(start: int) -> None:
        for column in range(0, _FACES, _TILE):
            scorer.score_tile(range(start, start + _TILE), range(column, column + _TILE))

    jobs = [
        (_PAIRS, lambda: scorer.score(a, b)),
        (_FACES**2, lambda: list(map_in_order(score_band, range(0, _FACES, _TILE), threads))),
        (_PAIRS, lambda: exact_roc(lambda: blocks, threads=threads)),
    ]
    rates = [pairs / float(np.median(repeat_for(seconds / len(jobs), job))) for pairs, job in jobs]
    return PairRates(*rates)
