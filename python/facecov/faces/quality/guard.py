"""A pack's guards, applied to the rows of a face table."""

from dataclasses import dataclass

import numpy as np

from facecov._util.arrays import Codes, Doubles, Floats, Indices
from facecov.faces.table import FaceTable
from facecov.models.guard import Guard
from facecov.models.pack import Pack

_BLOCK = 1 << 14  # pairs at a time, which bounds the memory


@dataclass(frozen=True)
class _GuardedFaces:
    guard: Guard
    weight: float
    nuisances: Floats
    youths: Floats

    @classmethod
    def of(cls, guard: Guard, weight: float, embeddings: Floats, faces: FaceTable) -> "_GuardedFaces":
        lengths = np.linalg.norm(embeddings, axis=1, keepdims=True)
        units = np.asarray(embeddings / np.where(lengths > 0, lengths, 1), np.float32)
        nuisances = guard.unknown(len(faces))
        if (stored := faces.nuisances.get(guard.key)) is not None and stored.shape == nuisances.shape:
            nuisances[:] = stored
        unknown = ~np.isfinite(nuisances).all(axis=1)
        if unknown.any():
            nuisances[unknown] = guard.from_embedding(units[unknown])
        youths = guard.youth(units)[:, 0] if guard.youth else np.zeros(len(faces), np.float32)
        return cls(guard, weight, nuisances, youths)


class PairGuard:
    """A face that was stored without its nuisance, as by release 0.1.0, is judged by its embedding alone."""

    def __init__(self, pack: Pack, faces: FaceTable) -> None:
        self._networks = [
            _GuardedFaces.of(network.guard, network.weight, faces.embeddings[network.card.name], faces)
            for network in pack.networks
            if network.guard and network.weight and network.card.name in faces.embeddings
        ]

    def margins(self, a: Codes | Indices, b: Codes | Indices) -> tuple[Doubles, Doubles]:
        """What each pair of rows must score above the threshold: for flaws, and for youth."""
        for_flaws, for_youth = np.zeros(len(a)), np.zeros(len(a))
        total = sum(each.weight for each in self._networks)
        for each in self._networks:
            share = each.weight / total
            for_youth += share * each.guard.young(np.minimum(each.youths[a], each.youths[b]))
            for start in range(0, len(a), _BLOCK):
                block = slice(start, start + _BLOCK)
                one, other = each.nuisances[a[block]], each.nuisances[b[block]]
                for_flaws[block] += share * each.guard.flaw_margin(one, other)
        # Each holds an allowance for doubt, and a child's features look like a warp, so a sum is too much.
        scale = np.hypot(for_flaws, for_youth) / np.maximum(for_flaws + for_youth, 1e-9)
        return scale * for_flaws, scale * for_youth


def pooled_nuisances(faces: FaceTable, weights: Doubles, of_face: Indices, count: int) -> dict[str, Floats]:
    """The weighted mean for each of `count` templates. Unknown where a face that counts lacks its own."""
    counted = np.flatnonzero(weights)
    totals = np.bincount(of_face, weights, count)
    shares = weights[counted] / totals[of_face[counted]]
    pooled = {key: np.zeros((count, each.shape[1]), np.float32) for key, each in faces.nuisances.items()}
    for key, means in pooled.items():
        np.add.at(means, of_face[counted], faces.nuisances[key][counted] * shares[:, None].astype(np.float32))
    return pooled
