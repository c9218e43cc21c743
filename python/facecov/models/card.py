"""A model card: all that facecov knows of one ONNX file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from facecov.runtime.graph_spec import Normalisation

Role = Literal["detector", "embedder", "gender", "liveness"]
Decoder = Literal["yunet", "scrfd"]


@dataclass(frozen=True)
class Crop:
    """Hashable, so that networks with equal crops can share the warp."""

    size: tuple[int, int]  # width, height
    template: tuple[tuple[float, float], ...] = ()  # eyes, nose and mouth corners, the image's left first
    box_scale: float | None = None  # a liveness model takes the face's box, enlarged, in place of a template


ARCFACE_CROP = Crop(
    (112, 112),
    ((38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)),
)


@dataclass(frozen=True)
class Publisher:
    """Where the publisher keeps the file: a Hugging Face repository, or an address."""

    repo: str | None = None
    url: str | None = None
    archive_sha256: str | None = None  # set where `url` is a zip archive that holds the file
    revision: str | None = None  # the commit of `repo`; None follows its main branch


@dataclass(frozen=True)
class Card:
    name: str
    role: Role
    sha256: str
    file: str  # the publisher's name for it; weights are matched by hash, under any name
    normalisation: Normalisation
    crop: Crop | None = None  # None for a detector
    decoder: Decoder | None = None  # a detector's
    output: int = 0  # which of the graph's outputs holds the embedding or the classes
    typical_length: float | None = None  # unused, but the cards of 0.1.0 have it
    classes: tuple[str, ...] = ()  # a classifier's, in the order of its output
    logits: bool = False  # whether those classes still need a softmax
    random_weights: bool = False
    int8: bool = False  # made by facecov's own calibration, and for the CPU only
    description: str = ""
    licence: str = "unknown"
    non_commercial: bool = False
    accuracy: str = ""  # as its publisher gives it
    tested: bool = True
    source: Publisher | None = None  # None: the user supplies the file
    folder: Path | None = field(default=None, compare=False)  # searched first for the weights; not stored
    # The other cards of its pack, so that one failed download can list all that is needed; not stored.
    companions: tuple["Card", ...] = field(default=(), compare=False, repr=False)

    @property
    def face_crop(self) -> Crop:
        assert self.crop is not None, "only a detector's card has no crop"
        return self.crop
