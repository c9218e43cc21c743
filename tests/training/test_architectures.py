import pytest

pytest.importorskip("torch")

import numpy as np
import onnx
import onnxruntime
import torch
from PIL import Image

from facecov import evaluate, protocols
from facecov.errors import InputError
from facecov.models.pack_io import load_pack
from facecov.training.architectures import build_network, inception_resnet, resnets, seeded
from facecov.training.batches import Batches
from facecov.training.export import export_pack
from facecov.training.exportable import Exportable
from facecov.training.losses import Objective
from facecov.training.recipe import ARCHITECTURES, Design, Recipe
from facecov.training.samples import as_inputs
from support import portraits

FIVE = ("cnn1", "cnn2", "cnn3", "cnn4", "iresnet18")


def skeleton(design):
    with torch.device("meta"):
        return build_network(design).eval()


def parameters(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize(
    ("architecture", "published", "classifier"),
    [("cnn2", 44_549_160, 2048 * 1000 + 1000), ("cnn3", 55_843_464, 1536 * 1000 + 1000)],
)
def test_backbones_have_the_size_of_the_imagenet_models(architecture, published, classifier):
    assert parameters(skeleton(Design.of(architecture))[:-1]) == published - classifier


def test_iresnet50_has_insightfaces_size_less_one_redundant_bias():
    assert parameters(skeleton(Design.of("iresnet50"))) == 43_590_848 - 512


def test_cnn1_has_27_convolutions():
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in skeleton(Design.of("cnn1")).modules()) == 27


@pytest.mark.parametrize("architecture", ["cnn1", "cnn4", "iresnet18"])
@pytest.mark.parametrize("size", [33, 47, 65])
def test_dense_layers_fit_odd_sizes(architecture, size):
    network = build_network(Design(architecture, size, 0.05)).eval()
    assert network(torch.zeros(1, 3, size, size)).shape == (1, 512)


@pytest.mark.parametrize(
    "design", [("cnn9",), ("cnn3", 74), ("cnn1", 9999), ("cnn1", 64, 0), ("cnn1", 64, np.nan)]
)
def test_impossible_designs_are_refused(design):
    with pytest.raises(InputError):
        Design.of(*design)


def shallow(design):
    """Each kind of block, without its repeats: benchmarks/architectures.py exports the whole networks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resnets, "_RESNET27_DEPTHS", (1, 1, 1, 1))
        patch.setattr(resnets, "_RESNET101_DEPTHS", (2, 1, 1, 1))
        patch.setattr(
            inception_resnet, "_STAGES", [stage._replace(depth=1) for stage in inception_resnet._STAGES]
        )
        return build_network(design)


@pytest.fixture(scope="module")
def stepped(people):
    """For each architecture: its source after one training step, and which weights that moved."""
    results = {}
    for name in FIVE:
        design = Design(name, ARCHITECTURES[name].min_size, 0.1)
        with seeded(0):
            objective = Objective(shallow(design), 24, alpha=8)
        for layer in objective.modules():
            if hasattr(layer, "momentum"):
                layer.momentum = None  # one batch then sets the statistics
        before = {key: weight.clone() for key, weight in objective.named_parameters()}
        [batch] = Batches(people, Recipe(design, batch_size=24)).load([0])
        objective(as_inputs(batch.crops), batch).backward()
        torch.nn.utils.clip_grad_norm_(objective.parameters(), 1)
        torch.optim.SGD(objective.parameters(), lr=0.01).step()
        moved = {
            key: not weight.equal(before[key])
            for key, weight in objective.named_parameters()
            if weight.ndim > 1
        }
        results[name] = Exportable(name, objective.network, design.crop), moved, batch
    return results


@pytest.fixture(scope="module")
def five(stepped, tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    export_pack([source for source, _, _ in stepped.values()], folder)
    return load_pack(folder)


def test_a_step_moves_every_layer_that_has_labels(stepped):
    for name, (_, moved, _) in stepped.items():
        assert moved == {key: not key.startswith("network.gender") for key in moved}, name


def test_exports_match_pytorch_in_plain_onnxruntime(stepped, five):
    for card in five.cards[1:]:
        source, _, batch = stepped[card.name]
        file = five.folder / card.file
        inputs = as_inputs(batch.crops[:5]).contiguous()
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        got = torch.from_numpy(session.run(None, {"image": inputs.numpy()})[0])
        expected = source.module(inputs)
        assert torch.cosine_similarity(got, expected).min() > 0.9999, card.name
        assert torch.cosine_similarity(got, expected.roll(1, 0)).max() < 0.999, "the output ignores the input"
        assert onnx.load(file).ir_version <= 11, "onnxruntime 1.23 would refuse it"
        assert b"architectures/" not in file.read_bytes(), "it holds this machine's paths"


def test_a_pack_of_five_is_evaluated_with_their_fusion(five, default_weights, tmp_path):
    for person in (portraits.collins, portraits.hopper):
        (tmp_path / person.__name__).mkdir()
        for gain in (1, 0.9):
            Image.fromarray((person() * gain).astype(np.uint8)).save(
                tmp_path / person.__name__ / f"{gain}.jpg"
            )
    results = evaluate(protocols.folder(tmp_path), model=five, threads=1)
    assert list(results.systems) == [*FIVE, "fusion"]
    overall = results.systems["fusion"].overall
    assert (overall.genuine, overall.impostor, overall.failed_to_acquire) == (2, 4, 0)
