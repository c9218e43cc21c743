"""At full size, each architecture takes a training step, is exported, and is compared with PyTorch.

python benchmarks/architectures.py [cnn1 cnn2 ...]
"""

import argparse
import tempfile

import torch

from facecov.training.architectures import build_network, seeded
from facecov.training.export import export_pack
from facecov.training.exportable import Exportable
from facecov.training.losses import Batch, Objective, default_alpha
from facecov.training.recipe import Design
from facecov.training.samples import as_inputs

FACES = 4


def step(design):
    """The network after one step on noise, and the loss before and after it."""
    objective = Objective(build_network(design), FACES, default_alpha(FACES))
    crops = torch.randint(256, (FACES, design.size, design.size, 3), dtype=torch.uint8)
    people = torch.arange(FACES)
    batch = Batch(crops, people, people % 2, torch.zeros(FACES, 5, 2), torch.zeros(FACES, 3))
    before = objective(as_inputs(crops), batch)
    before.backward()
    torch.nn.utils.clip_grad_norm_(objective.parameters(), 1)
    torch.optim.SGD(objective.parameters(), lr=0.01).step()
    with torch.no_grad():
        return objective.network, before.item(), objective(as_inputs(crops), batch).item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["cnn1", "cnn2", "cnn3", "cnn4", "iresnet50"])
    for name in parser.parse_args().names:
        design = Design.of(name)
        with seeded(0):
            network, before, after = step(design)
        with tempfile.TemporaryDirectory() as folder:
            (exported,) = export_pack([Exportable(name, network, design.crop)], folder)
        millions = sum(weight.numel() for weight in network.parameters()) / 1e6
        print(
            f"{name}: {millions:.1f} M weights, loss {before:.2f} to {after:.2f}, cos {exported.cosine:.6f}"
        )


if __name__ == "__main__":
    main()
