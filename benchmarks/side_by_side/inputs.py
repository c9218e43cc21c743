"""The photos and models that the comparisons share. Whatever is made from them lies in a scratch folder."""

import random
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from facecov.bench.timing import repeated
from facecov.faces.detection.policy import FaceRule
from facecov.faces.image.decode import read_photo
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.card_io import load_card
from facecov.models.pack_io import load_pack
from facecov.models.weights import obtain_weights
from facecov.runtime.graph.axes import free_reshapes
from facecov.runtime.graph.source import read_graph
from side_by_side.environment import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from support import scenes

_PORTRAIT_FACE = 300


@dataclass(frozen=True)
class Inputs:
    data: Path
    scratch: Path
    scale: float
    device: str

    def sized(self, full: int, least: int = 2) -> int:
        return max(least, round(full * self.scale))

    def photos(self, count: int) -> list[Path]:
        return self._lfw[:count]

    def faces(self, count: int) -> FaceTable:
        """LFW photos, with the box and landmarks of the face at the centre."""
        locator = Pipeline(replace(load_pack("default"), networks=()), device="cpu")
        return locator.embed(repeated(self.photos(count), count), FaceRule("center", assume_face=True))

    def portraits(self, count: int) -> list[Path]:
        return self._made("portrait", count, lambda pixels, box: scenes.head(pixels, box, _PORTRAIT_FACE))

    def close_ups(self, count: int) -> list[Path]:
        return self._made("close-up", count, scenes.close_up)

    def distant(self, count: int) -> list[Path]:
        return self._made(
            "distant", count, lambda pixels, box: scenes.in_corner(scenes.head(pixels, box, 150))
        )

    def enlarged(self, count: int) -> list[Path]:
        rng = random.Random(0)
        return self._made("enlarged", count, lambda pixels, _: scenes.scaled(pixels, rng.uniform(2, 8)))

    def weights(self, name: str) -> Path:
        return obtain_weights(load_card(name), [self.data / "models"])

    def loadable(self, name: str) -> Path:
        """The same weights as plain floats, and YuNet at any size. As shipped, the peers cannot run them."""
        graph, file = read_graph(self.weights(name)), self.scratch / f"{name}.onnx"
        if load_card(name).role == "detector":
            free_reshapes(graph, 1)
            for axis, side in enumerate(("height", "width"), 2):
                graph.input.type.tensor_type.shape.dim[axis].dim_param = side
        file.write_bytes(graph.to_bytes())
        return file

    @cached_property
    def _lfw(self) -> list[Path]:
        files = sorted((self.data / "data/lfw").glob("*/*.jpg"))
        return random.Random(0).sample(files, len(files))

    def _made(self, kind: str, count: int, change) -> list[Path]:
        faces, files = self.faces(count), [self.scratch / f"{kind}-{row}.jpg" for row in range(count)]
        for file, path, box in zip(files, faces.paths, faces.boxes, strict=True):
            file.write_bytes(scenes.jpeg(change(read_photo(path).pixels(), box)))
        return files
