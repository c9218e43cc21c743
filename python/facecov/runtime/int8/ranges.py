"""A network's activation ranges: all that its int8 form needs of photos, small enough to ship."""

import io
from dataclasses import dataclass, replace

import numpy as np

from facecov._util.arrays import Pixels
from facecov.runtime.graph.editor import Array, Graph
from facecov.runtime.graph.prepare import CPU_PASSES, Prepared
from facecov.runtime.int8.plan import plan
from facecov.runtime.int8.quantise import FULL_LIMIT, write_integers
from facecov.runtime.int8.statistics import Statistics, observe
from facecov.runtime.ort import session_options

_NOISE_CROPS = 64
_BYTE_MAX_OPSET = 12


@dataclass(frozen=True)
class Ranges:
    tensors: tuple[Statistics, ...]  # in the order of `Plan.tensors`, whose names depend on the guard
    noise: float  # the usual length of an embedding's error

    @classmethod
    def fit(cls, prepared: Prepared, crops: Pixels, threads: int = 1) -> "Ranges":
        """`crops` must hold flawed photos too, whose activations reach much further than clean ones'."""
        graph = prepared.graph.copy()
        names = plan(graph, from_pixels=True).tensors
        seen = observe(graph, names, (), np.concatenate([crops, prepared.reference.images]), threads, 1)
        tensors = tuple(replace(each, mean=each.mean.mean(axis=1, keepdims=True)) for each in seen.values())
        forms = prepared.graph, cls(tensors, 0).apply(prepared.graph)
        exact, rounded = (_features(form, crops[:_NOISE_CROPS], threads) for form in forms)
        return cls(tensors, float(np.linalg.norm(rounded - exact, axis=1).mean()))

    def apply(self, source: Graph) -> Graph:
        """The int8 form of a float graph."""
        graph = source.copy()
        if graph.opsets[""] == _BYTE_MAX_OPSET - 1:  # the step changes only Dropout, which is gone
            graph.opsets[""] = _BYTE_MAX_OPSET
        planned = plan(graph, from_pixels=True)
        write_integers(graph, planned, dict(zip(planned.tensors, self.tensors, strict=True)), FULL_LIMIT)
        for rewrite in CPU_PASSES:
            rewrite(graph)
        return graph

    def content(self) -> bytes:
        """An .npz file."""
        rows = [np.stack([each.low, each.high, each.mean[:, 0]]) for each in self.tensors]
        file = io.BytesIO()
        np.savez_compressed(
            file,
            channels=[len(each.low) for each in self.tensors],
            statistics=np.concatenate(rows, axis=1).astype(np.float16),
            noise=self.noise,
        )
        return file.getvalue()

    @classmethod
    def from_content(cls, content: bytes) -> "Ranges":
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        rows = np.split(arrays["statistics"].astype(np.float32), arrays["channels"].cumsum()[:-1], axis=1)
        tensors = tuple(Statistics(low, high, mean[:, None]) for low, high, mean in rows)
        return cls(tensors, float(arrays["noise"]))


def _features(graph: Graph, crops: Pixels, threads: int) -> Array:
    inference = graph.on_cpu(session_options(threads))
    return np.concatenate([inference.run(None, {graph.input.name: crop[None]})[0] for crop in crops])
