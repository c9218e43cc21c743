import pytest

pytest.importorskip("torch")

from dataclasses import replace

import click
import numpy as np
import torch
from click.testing import CliRunner

from facecov import FacecovError, InputError, Verifier
from facecov.cli.models.export import command
from facecov.faces import gender
from facecov.faces.align import crop_face
from facecov.faces.image.decode import read_photo
from facecov.faces.table_io import write_table
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from facecov.models.pack_io import load_pack
from facecov.training.checkpoint import load_checkpoint
from facecov.training.export import export_pack
from facecov.training.exportable import Exportable, load_module
from facecov.training.random_pack import random_pack
from facecov.training.recipe import Design, Recipe, square_crop
from facecov.training.run import train
from facecov.training.samples import as_inputs
from support import portraits

NETWORK = """
from torch import nn

def build():
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(64, 16))
"""


class Settings:
    """Stands for whatever a pickled checkpoint holds beside its weights."""


class Unfaithful(torch.nn.Module):
    def forward(self, images):
        return images.flatten(1).flip(1) if torch.compiler.is_compiling() else images.flatten(1)


def export(*arguments):
    return CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False, standalone_mode=False
    )


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "net.py").write_text(NETWORK)
    return f"{tmp_path / 'net.py'}:build"


def test_cnn4_is_exported_for_identity_and_gender(people, tmp_path):
    labels = np.array(["female", "male"] * 48, object)
    write_table(replace(people, covariates={"gender": labels}), tmp_path / "faces.parquet")
    recipe = Recipe(Design("cnn4", 32, 0.1), epochs=1, batch_size=16)
    train(tmp_path / "faces.parquet", tmp_path / "my run", recipe, holdout=0, device="cpu", threads=1)
    export(tmp_path / "my run", "--out", tmp_path / "pack")

    card = load_pack(tmp_path / "pack").networks[0].card
    gender_card = load_card(next((tmp_path / "pack").glob("my-run-gender-*.toml")))
    assert (card.name, card.random_weights, gender_card.sha256) == ("my-run", False, card.sha256)
    few = people.take(slice(0, None, 20))
    crops = np.stack(
        [crop_face(read_photo(few.file(row)), few.landmarks[row], card.crop) for row in range(5)]
    )
    with torch.no_grad():
        expected = (
            load_checkpoint(tmp_path / "my run").network().eval().predict(as_inputs(torch.from_numpy(crops)))
        )
    embeddings = next(iter(open_model(card).run(crops).values()))
    assert torch.cosine_similarity(torch.tensor(embeddings), expected.embedding).min() > 0.9999
    male = gender.from_model(few, gender_card, open_model(gender_card), mirror=False, threads=1)
    assert male == pytest.approx(expected.gender.softmax(1)[:, 1].numpy(), abs=1e-3)


def test_a_users_module_keeps_its_weights_and_preprocessing(reference, tmp_path):
    module = load_module(reference)
    torch.save(module.state_dict(), tmp_path / "mine.pt")
    preprocessing = ["--size", 32, "--channels", "bgr", "--mean", 10, 20, 30, "--std", 50, 60, 70]
    export(
        "--module", reference, "--weights", tmp_path / "mine.pt", "--out", tmp_path / "pack", *preprocessing
    )
    card = load_pack(tmp_path / "pack").networks[0].card
    crops = np.random.default_rng(0).integers(256, size=(7, 32, 32, 3), dtype=np.uint8)
    inputs = ((crops[..., ::-1] - (10, 20, 30)) / (50, 60, 70)).transpose(0, 3, 1, 2)
    expected = module(torch.tensor(inputs, dtype=torch.float32)).detach().numpy()
    assert card.name == "mine"
    assert next(iter(open_model(card).run(crops).values())) == pytest.approx(expected, abs=1e-3)


def test_weights_are_loaded_as_weights_only(reference, tmp_path):
    torch.save(load_module(reference).state_dict() | {"settings": Settings()}, tmp_path / "mine.pt")
    with pytest.raises(InputError, match="more than weights"):
        load_module(reference, tmp_path / "mine.pt")
    with pytest.raises(InputError, match="not a checkpoint"):
        load_checkpoint(tmp_path / "mine.pt")


def test_mistakes_with_a_module_are_named(reference, tmp_path):
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pt")
    for arguments, message in [
        (["--module", reference + "er"], "could not be loaded"),
        (["--module", "net.py"], "FILE.py:NAME"),
        (["--module", "builtins:dict"], "not a torch.nn.Module"),
        (["--module", reference, "--weights", tmp_path / "other.pt"], "does not fit"),
        (["--module", reference], r"fails on input of shape \(1, 3, 112, 112\)"),
        (["--module", reference, "--name", "../up"], "its name may hold only"),
        ([tmp_path, "--size", 32], "goes with --module"),
        ([tmp_path], "no such checkpoint"),
    ]:
        with pytest.raises((InputError, click.UsageError), match=message):
            export(*arguments, "--out", tmp_path / "pack")


def test_an_export_that_differs_from_pytorch_is_not_kept(tmp_path):
    with pytest.raises(FacecovError, match="differs from PyTorch"):
        export_pack([Exportable("odd", Unfaithful(), square_crop(32))], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_pack_on_random_weights_refuses_to_verify(default_weights, tmp_path):
    assert random_pack("cnn4", tmp_path, width=0.05).networks[0].card.random_weights
    with pytest.raises(FacecovError, match="random weights"):
        Verifier(model=tmp_path, threshold=0.5).verify(portraits.collins(), portraits.hopper())
