"""From PyTorch modules to a pack, checked through the runtime that will run it."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from facecov._util.files import StrPath, sha256_of
from facecov.errors import FacecovError, InputError
from facecov.models.card import Card
from facecov.models.card_io import check_card, save_card
from facecov.models.loading import graph_spec
from facecov.models.pack import Fusion, Network, Pack
from facecov.models.pack_io import check_destination, load_pack, save_pack
from facecov.models.weights import stored_name
from facecov.runtime.cpu import open_uncached
from facecov.training.architectures.all_in_one import GENDERS
from facecov.training.checkpoint import first_words
from facecov.training.exportable import Exportable
from facecov.training.samples import as_inputs

MIN_COSINE = 0.9999

_OPSET = 18
_TRACED_BATCH = 2  # the exporter would fix an axis of length 1
_CHECKED_BATCHES = (1, 3)
_PROBE_DETAIL = 12  # probes are smooth, as faces are: this many random colours to a side
_UNKNOWN_HASH = "0" * 64


@dataclass(frozen=True)
class Exported:
    card: Card
    gender_card: Card | None
    cosine: float  # the lowest between PyTorch's output and the runtime's


def export_pack(
    sources: Sequence[Exportable],
    out: StrPath,
    fusion: Fusion = Fusion(),  # noqa: B008
) -> tuple[Exported, ...]:
    """Write each network's ONNX file and card into `out`, with a pack that adds the default detector."""
    folder = Path(out).absolute()
    check_destination(folder)
    names = [source.name for source in sources]
    if len(set(names)) < len(names):
        raise InputError(f"two networks have the same name in {', '.join(names)}; give each a --name")
    for source in sources:
        check_card(_card(source, _UNKNOWN_HASH), folder)
    folder.mkdir(parents=True, exist_ok=True)
    exported = []
    with tempfile.TemporaryDirectory(prefix=".facecov-", dir=folder) as staging:
        for source in sources:
            exported.append(_export(source, Path(staging)))
        for file in Path(staging).iterdir():
            file.replace(folder / file.name)
    networks = tuple(Network(network.card) for network in exported)
    save_pack(Pack(folder.resolve().name, load_pack("default").detector, networks, fusion), folder)
    return tuple(exported)


def card_file(card: Card) -> str:
    """Named by the hash, as the weights are, so that it never takes the place of another file."""
    return str(Path(stored_name(card)).with_suffix(".toml"))


def _export(source: Exportable, folder: Path) -> Exported:
    module = source.module.cpu().float().eval()
    batches = [_probes(source, count) for count in _CHECKED_BATCHES]
    expected = [_outputs(source, probes) for probes in batches]
    draft = folder / "draft.onnx"
    example = as_inputs(_probes(source, _TRACED_BATCH), source.normalisation).contiguous()
    try:
        with _quiet_exporter():
            program = torch.onnx.export(
                module, (example,), input_names=["image"], dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=_OPSET, dynamo=True, verbose=False,
            )  # fmt: skip
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"PyTorch cannot export {source.name}: {first_words(error.__cause__ or error)}"
        ) from error
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(draft, external_data=False)

    card = _card(source, sha256_of(draft))
    card = replace(card, file=stored_name(card))
    cosine = _agreement(card, draft.replace(folder / card.file), batches, expected)
    if not cosine >= MIN_COSINE:
        raise FacecovError(
            f"the export of {source.name} differs from PyTorch (cosine {cosine:.6f}), and was not kept"
        )
    gender_card = None
    if source.gender:
        gender_card = replace(
            card, name=f"{card.name}-gender", role="gender", output=1, classes=GENDERS, logits=True
        )
        save_card(gender_card, folder / card_file(gender_card))
    save_card(card, folder / card_file(card))
    return Exported(card, gender_card, cosine)


def _card(source: Exportable, sha256: str) -> Card:
    return Card(
        source.name, "embedder", sha256, f"{source.name}.onnx", source.normalisation, source.crop,
        description=source.description, random_weights=source.random_weights,
    )  # fmt: skip


def _probes(source: Exportable, count: int) -> Tensor:
    colours = torch.rand(
        count, 3, _PROBE_DETAIL, _PROBE_DETAIL, generator=torch.Generator().manual_seed(count)
    )
    smooth = functional.interpolate(colours, source.crop.size[::-1], mode="bilinear")
    return (255 * smooth).byte().permute(0, 2, 3, 1)


@torch.no_grad()
def _outputs(source: Exportable, probes: Tensor) -> list[Tensor]:
    """Those that the cards name, with a row for each image."""
    inputs = as_inputs(probes, source.normalisation).contiguous()
    try:
        result = source.module(inputs)
    except Exception as error:  # the user's own code
        raise InputError(
            f"{source.name} fails on input of shape {tuple(inputs.shape)}: {first_words(error)}"
        ) from error
    outputs = list(result if isinstance(result, tuple | list) else [result])[: 1 + source.gender]
    if not outputs or not all(
        isinstance(part, Tensor) and part.ndim > 1 and len(part) == len(probes) for part in outputs
    ):
        raise InputError(f"{source.name} must return a tensor with one embedding for each image")
    if not all(part.isfinite().all() and part.any() for part in outputs):
        raise InputError(f"{source.name} returns zeros, or numbers that are not finite")
    return [part.flatten(1) for part in outputs]


def _agreement(card: Card, file: Path, batches: Sequence[Tensor], expected: Sequence[list[Tensor]]) -> float:
    session = open_uncached(graph_spec(card), file, torch.get_num_threads())
    cosines = []
    for probes, wanted in zip(batches, expected, strict=True):
        for got, reference in zip(session.run(probes.numpy()).values(), wanted, strict=False):
            flat = torch.tensor(got).flatten(1).double()
            cosines += functional.cosine_similarity(flat, reference.double(), eps=0).tolist()
    return float(np.min(cosines))


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of torchvision's absence and of PyTorch's own deprecations. The check judges the result."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            yield
    finally:
        logger.setLevel(level)
