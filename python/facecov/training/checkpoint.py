"""Checkpoints as safetensors files: tensors and a JSON header, so that loading one runs no code."""

import json
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from facecov._util.files import atomic_path
from facecov.errors import InputError
from facecov.training.architectures import build_network
from facecov.training.recipe import Design, Recipe

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"

_KEY = "facecov"
_MESSAGE_CHARACTERS = 300


@dataclass(frozen=True)
class Epoch:
    """Epoch 0 is the untrained network. The rates are over all pairs of the validation faces."""

    epoch: int
    loss: float | None = None
    auc: float | None = None
    eer: float | None = None


@dataclass(frozen=True)
class Progress:
    recipe: Recipe
    data: str  # the digest of the training set
    gender_trained: bool
    step: int = 0
    loss_sum: float = 0.0  # over the current epoch
    history: tuple[Epoch, ...] = ()


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    progress: Progress
    tensors: dict[str, Tensor]

    def part(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): value
            for name, value in self.tensors.items()
            if name.startswith(prefix)
        }

    def network(self) -> nn.Module:
        network = build_network(self.progress.recipe.design)
        load_weights(network, self.part("model.network."), self.file)
        return network


def save_checkpoint(checkpoint: Checkpoint) -> None:
    header = json.dumps({"format": FORMAT, **asdict(checkpoint.progress)})
    tensors = {name: value.contiguous() for name, value in checkpoint.tensors.items()}
    with atomic_path(checkpoint.file, private=True) as draft:  # its classifier has a row for each person
        draft.write_bytes(safetensors.torch.save(tensors, {_KEY: header}))


def load_checkpoint(path: Path) -> Checkpoint:
    """`path` is the file, or the folder of its run."""
    file = path / CHECKPOINT if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"{file}: there is no such checkpoint")
    try:
        with safetensors.safe_open(file, "pt") as opened:
            header = json.loads((opened.metadata() or {})[_KEY])
            if (version := header.pop("format")) <= FORMAT:
                recipe = Recipe(**header["recipe"] | {"design": Design(**header["recipe"]["design"])})
                history = tuple(Epoch(**epoch) for epoch in header["history"])
                progress = Progress(**header | {"recipe": recipe, "history": history})
                return Checkpoint(file, progress, safetensors.torch.load_file(file))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{file} is damaged, or is not a checkpoint of `facecov train`") from None
    raise InputError(
        f"{file} has checkpoint format {version}, and this facecov reads {FORMAT}: upgrade facecov"
    )


def load_weights(module: nn.Module, tensors: dict[str, Tensor], file: Path) -> None:
    try:
        module.load_state_dict(tensors)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"{file} does not fit the network: {first_words(error)}") from None


def first_words(error: BaseException) -> str:
    """PyTorch's messages can run to pages."""
    return textwrap.shorten(str(error), _MESSAGE_CHARACTERS)
