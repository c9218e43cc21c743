"""On a real GPU: pytest -m gpu."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from facecov.bench.photos import generate_photos
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from facecov.models.pack_io import load_pack
from facecov.runtime.devices import NO_GPU, gpu_fault
from support import portraits
from support.crops import portrait_crops
from support.graphs import unit

pytestmark = pytest.mark.gpu


@pytest.fixture(params=["cuda", "tensorrt"])
def device(request):
    """A GPU that is present and does not run CUDA is a failure, not a reason to skip."""
    fault = gpu_fault(request.param)
    if fault == NO_GPU or (fault and request.param == "tensorrt"):
        pytest.skip(fault)
    return request.param


def test_float16_scores_are_close_to_the_cpus(device, default_weights, cache):
    card, crops = load_card("sface"), portrait_crops(300)
    session = open_model(card, device=device)
    settings = json.loads(next(cache.glob("graphs/*/settings.json")).read_text())
    assert (session.device, settings["float16"], settings["capture"]) == (device, True, device == "cuda")
    half, full = unit(session.run(crops)), unit(open_model(card, device="cpu").run(crops))
    drift = np.abs(half @ half.T - full @ full.T)[np.triu_indices(len(crops), 1)]
    assert np.quantile(drift, 0.99) <= 0.005
    assert drift.max() <= 0.01


def test_replayed_batches_from_many_threads_get_their_own_results(device, default_weights):
    card, crops = load_card("sface"), portrait_crops(120)
    expected = unit(open_model(card, device="cpu").run(crops))
    batches = np.split(crops, np.cumsum([1, 4, 2, 16, 4, 1, 13, 4]))
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(
            [unit(outputs) for outputs in pool.map(open_model(card, device=device).run, batches)]
        )
    assert (found * expected).sum(axis=1).min() > 0.9999


def test_the_detector_finds_the_cpus_best_row_at_alternating_sizes(device, default_weights):
    card = load_card("yunet")
    gpu, cpu = open_model(card, device=device), open_model(card, device="cpu")
    for step in (1, 4, 2, 1, 4):
        photo = portraits.collins()[None, ::step, ::step]
        cut, whole = gpu.run(photo), cpu.run(photo)
        for stride in (8, 16, 32):
            found, wanted = (outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"] for outputs in (cut, whole))
            assert found.max() == pytest.approx(wanted.max(), abs=0.01)
            if wanted.max() > 0.5:
                row = int(cut[f"rows_{stride}"][0, 0])
                np.testing.assert_allclose(
                    cut[f"kps_{stride}"][0, 0], whole[f"kps_{stride}"][0, row], atol=0.02
                )


def test_scores_from_photos_are_close_to_the_cpus(device, default_weights, tmp_path):
    """The detector's rounding counts here too: it moves the crops."""
    files = generate_photos(tmp_path)
    table, scores = FaceTable.pending(files, [""] * len(files)), []
    for name in (device, "cpu"):
        found = Pipeline(load_pack("default"), device=name).embed(table, FaceRule())
        assert found.acquired.all()
        scores.append(found.embeddings["sface"] @ found.embeddings["sface"].T)
    drift = np.abs(scores[0] - scores[1])[np.triu_indices(len(files), 1)]
    assert np.quantile(drift, 0.99) <= 0.005
    assert drift.max() <= 0.01
