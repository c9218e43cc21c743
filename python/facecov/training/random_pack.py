"""Packs of untrained networks, for timing the architectures."""

from torch import nn

from facecov._util.files import StrPath
from facecov.errors import InputError
from facecov.models.pack import PAPER_FUSION, Fusion, Pack
from facecov.models.pack_io import load_pack
from facecov.training.architectures import build_network, seeded
from facecov.training.export import export_pack
from facecov.training.exportable import Exportable
from facecov.training.recipe import RANDOM_PACKS, Design


def random_pack(name: str, folder: StrPath, *, width: float = 1.0) -> Pack:
    """Write the pack `name` of RANDOM_PACKS into `folder`. Its cards are marked, so it refuses to verify."""
    if name not in RANDOM_PACKS:
        raise InputError(f"no architecture is named {name}: choose from {', '.join(RANDOM_PACKS)}")
    sources = []
    with seeded(0):
        for network, architecture in RANDOM_PACKS[name].items():
            design = Design.of(architecture, width=width)
            description = f"{design.description}, on random weights"
            module = build_network(design)
            _shift_as_if_trained(module)
            sources.append(
                Exportable(network, module, design.crop, description=description, random_weights=True)
            )
    export_pack(sources, folder, PAPER_FUSION if len(sources) > 1 else Fusion())
    return load_pack(folder)


def _shift_as_if_trained(module: nn.Module) -> None:
    """A fresh batch normalisation does nothing, so export would drop work that a real network has."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d) and layer.running_mean is not None:
            layer.running_mean.normal_(std=0.1)
