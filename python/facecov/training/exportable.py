"""What can be exported: a checkpoint, or a user's own PyTorch module."""

import logging
import pickle
import pkgutil
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from facecov.errors import InputError
from facecov.models.card import Crop
from facecov.models.card_io import card_name
from facecov.runtime.graph_spec import Normalisation
from facecov.training.architectures.all_in_one import AllInOne, IdentityAndGender
from facecov.training.checkpoint import CHECKPOINT, first_words, load_checkpoint, load_weights
from facecov.training.recipe import NORMALISATION

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exportable:
    name: str
    module: nn.Module  # takes normalised (N, 3, H, W); its first output is the embedding
    crop: Crop
    normalisation: Normalisation = NORMALISATION
    description: str = ""
    gender: bool = False  # its second output holds the logits of all_in_one.GENDERS
    random_weights: bool = False


def default_name(path: Path) -> str:
    """A network's name from its file or run."""
    place = path.resolve().parent if path.name == CHECKPOINT else path.resolve()
    return card_name(place.stem if place.is_file() else place.name)


def from_checkpoint(path: Path, name: str) -> Exportable:
    checkpoint = load_checkpoint(path)
    progress, network = checkpoint.progress, checkpoint.network()
    if isinstance(network, AllInOne) and progress.gender_trained:
        network = IdentityAndGender(network)
    if (done := progress.history[-1].epoch) < progress.recipe.epochs:
        _log.warning("%s has finished only %d of its %d epochs", path, done, progress.recipe.epochs)
    design = progress.recipe.design
    description = f"{design.description}, trained with L2-softmax for {progress.step:,} steps"
    return Exportable(name, network, design.crop, description=description, gender=progress.gender_trained)


def load_module(reference: str, weights: Path | None = None) -> nn.Module:
    """`reference` is FILE.py:NAME or PACKAGE.MODULE:NAME, of a module or of a function that makes one."""
    home, _, attribute = reference.rpartition(":")
    if not (home and attribute):
        raise InputError(f"{reference}: name a module as FILE.py:NAME or PACKAGE.MODULE:NAME")
    # As Python itself does for a script, and for `python -m`.
    sys.path.insert(0, str(Path(home).resolve().parent if home.endswith(".py") else Path.cwd()))
    try:
        found = runpy.run_path(home)[attribute] if home.endswith(".py") else pkgutil.resolve_name(reference)
        module = found if isinstance(found, nn.Module) else found()
    except Exception as error:  # the user's own code
        raise InputError(
            f"{reference} could not be loaded: {type(error).__name__}: {first_words(error)}"
        ) from error
    finally:
        del sys.path[0]
    if not isinstance(module, nn.Module):
        raise InputError(f"{reference} gives a {type(module).__name__}, not a torch.nn.Module")
    if weights is not None:
        load_weights(module, _state_dict(weights), weights)
    return module


def _state_dict(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        state: dict[str, Tensor] = torch.load(file, map_location="cpu", weights_only=True)
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
    ):
        raise InputError(
            f"{file} is damaged, or holds more than weights: save only the module's state_dict()"
        ) from None
    return state
