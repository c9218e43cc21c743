"""All of the GPU path but the GPU: its graphs, bindings and batches run on onnxruntime's CPU provider."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from weakref import WeakSet

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from facecov.errors import FacecovError
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.table import FaceTable
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from facecov.models.pack_io import load_pack
from facecov.runtime import gpu, gpu_session, session
from facecov.runtime.gpu_errors import OUT_OF_MEMORY, cause_of
from facecov.runtime.gpu_session import BATCH_SIZES, detector_batch, embedder_batch
from facecov.runtime.graph.gpu_forms import gpu_forms
from facecov.runtime.graph.top_rows import STRIDES, TOP_ROWS
from facecov.runtime.ort import cpu_inference
from facecov.runtime.session import open_session
from support import graphs, portraits, scenes
from support.crops import portrait_crops
from support.graphs import assert_same, floats, images, spec_of, stock, unit

FLOAT16 = 5e-3


@dataclass
class Device:
    """Stands in for a GPU, and records what it is asked."""

    max_batch: int = 10**6
    refuses: object = lambda options: False
    options: list = field(default_factory=list)
    shapes: list = field(default_factory=list)
    threads: set = field(default_factory=set)

    def inference_on(self, model, providers, options=None):
        self.options.append(providers[0][1])
        if self.refuses(providers[0][1]):
            raise RuntimeError("refused by the device")
        inference = cpu_inference(model, options)
        run = inference.run

        def limited(names, feed, run_options):
            (batch,) = feed.values()
            self.threads.add(threading.get_ident())
            if len(batch) > self.max_batch:
                raise RuntimeError("Failed to allocate memory for requested buffer of size 1")
            self.shapes.append(batch.shape)
            return run(names, feed, run_options)

        inference.run = limited
        return inference


@pytest.fixture
def device(cache, monkeypatch):
    fake = Device()
    monkeypatch.setattr(session, "gpu_fault", lambda name, convolve=True: None)
    monkeypatch.setattr(gpu, "inference_on", fake.inference_on)
    monkeypatch.setattr(gpu_session, "_MEMORY", "cpu")
    monkeypatch.setattr(gpu_session.GpuSession, "_open", WeakSet())
    return fake


@pytest.fixture
def file(tmp_path):
    return graphs.embedder(tmp_path / "net.onnx")


def opened(file, name="cuda", **spec):
    return open_session(spec_of(file, **spec), lambda: file, device=name)


def test_batches_have_few_sizes_and_are_never_mostly_padding():
    for waiting in range(1, 600):
        size = embedder_batch(waiting, 256)
        assert size in BATCH_SIZES
        assert size <= 2 * waiting
    assert [embedder_batch(waiting, 32) for waiting in (2, 20, 500)] == [4, 32, 32]


def test_a_detector_has_two_batch_sizes_for_each_image_size():
    def sizes(side, counts=range(1, 600), limit=256):
        return {detector_batch(waiting, limit, side**2) for waiting in counts}

    assert [sizes(side) for side in (64, 96, 160, 384, 800)] == [{16, 256}, {4, 128}, {4, 64}, {1, 4}, {1}]
    assert sizes(160, range(1, 11)) == {4}  # a pair has at most ten views
    assert sizes(64, limit=8) == {8}


def test_a_table_of_large_photos_compiles_one_shape_of_the_embedder(
    device, default_weights, monkeypatch, tmp_path
):
    (tmp_path / "face.jpg").write_bytes(scenes.jpeg(portraits.collins()))
    Pipeline(load_pack("default"), device="cuda").worker()  # a cold cache checks its graphs
    device.shapes.clear()
    monkeypatch.setattr("facecov.faces.pipeline.batch._GROUP_PIXELS", 1)
    monkeypatch.setattr("facecov.faces.pipeline._GPU_BATCH", 8)
    table = FaceTable.pending([str(tmp_path / "face.jpg")] * 17, [""] * 17)
    assert Pipeline(load_pack("default"), device="cuda", threads=1).embed(table, FaceRule()).acquired.all()
    assert [shape for shape in device.shapes if shape[1] == 112] == [(16, 112, 112, 3)]


def test_cuda_runs_float16_with_channels_last_and_cuda_graphs(device, file):
    cuda = opened(file, "auto")
    for count in (1, 2, 3, 50, 301, 3):
        assert_same(cuda.run(images(count, seed=count)), stock(file, images(count, seed=count)), FLOAT16)
    assert cuda.device == "cuda"
    assert {shape[0] for shape in device.shapes} <= set(BATCH_SIZES)
    assert (device.options[-1]["prefer_nhwc"], device.options[-1]["enable_cuda_graph"]) == (1, 1)


def test_only_float16_may_round_to_tf32(device, file, tmp_path):
    opened(file)
    assert device.options[-1]["use_tf32"] == 1
    opened(graphs.detector(tmp_path / "detector.onnx"), size=None)
    assert device.options[-1]["use_tf32"] == 0


def test_one_pair_does_not_wait_for_the_gpu_unless_asked(device, caplog):
    assert [session.device_for_one_pair(name) for name in ("auto", "cuda")] == ["cpu", "cuda"]
    assert not caplog.records


def test_threads_share_a_session_and_only_one_thread_uses_the_device(device, file):
    cuda, batches = opened(file), [images(4, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(8) as pool:
        for batch, outputs in zip(batches, list(pool.map(cuda.run, batches)), strict=True):
            assert_same(outputs, stock(file, batch), FLOAT16)
    assert len(device.threads) == 1


def test_out_of_memory_halves_the_batch_down_to_one(device, file):
    cuda = opened(file)
    device.max_batch = 40
    assert_same(cuda.run(images(256)), stock(file, images(256)), FLOAT16)
    assert device.shapes[-1][0] == 32
    device.max_batch = 0
    with pytest.raises(
        FacecovError, match=r"^cuda failed: the GPU is out of memory; --device cpu avoids it$"
    ):
        cuda.run(images(16))


def test_out_of_memory_takes_room_from_the_other_models_too(device, file):
    greedy, modest = opened(file), opened(file)
    greedy.run(images(256))
    device.max_batch = 2
    assert_same(modest.run(images(4)), stock(file, images(4)), FLOAT16)
    assert not greedy._lanes
    assert_same(greedy.run(images(9)), stock(file, images(9)), FLOAT16)


def test_waiting_batches_do_not_run_out_of_memory_one_after_another(device, file):
    cuda = opened(file)
    device.max_batch = 40
    device.options.clear()
    with ThreadPoolExecutor(8) as pool:
        for outputs in pool.map(cuda.run, [images(64)] * 8):
            assert_same(outputs, stock(file, images(64)), FLOAT16)
    assert len(device.options) == 2  # sessions, for batches of 64 and of 32


NOISE = "/src/cuda_call.cc:154 conditional_t<THRW, void> CudaCall(ERRTYPE) [with ERRTYPE = T; THRW = true] "


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (f"{NOISE}CUBLAS failure 3: the resource allocation failed ; GPU=0 ; line=266", OUT_OF_MEMORY),
        (f"{NOISE}CUDA failure 2: out of memory ; GPU=0", OUT_OF_MEMORY),
        (f"{NOISE}CUDA failure 999: unknown error ; GPU=0", "CUDA failure 999: unknown error"),
        ("/src/bridge.cc:12 void Load(int) Failed to load libcudnn.so\nmore", "Failed to load libcudnn.so"),
    ],
)
def test_an_error_is_cut_to_its_cause(error, cause):
    assert cause_of(RuntimeError(error)) == cause


def test_weights_that_float16_breaks_keep_float32(device, tmp_path):
    file = graphs.write(
        tmp_path / "big.onnx", "a = Flatten(x) y = MatMul(a, w)", w=floats(np.arange(768) * 1e3, (768, 1))
    )
    assert_same(opened(file).run(images(2)), stock(file, images(2)))
    assert device.options[-1]["prefer_nhwc"] == 0


def test_activations_that_overflow_float16_fail_its_check(tmp_path):
    body = "a = Mul(x, k) b = Abs(a) c = Mul(b, k) y = Sqrt(c)"
    file = graphs.write(tmp_path / "hot.onnx", body, k=floats([1000]))

    def passes(form):
        # onnxruntime's CPU provider would keep these tensors in float32.
        evaluator = ReferenceEvaluator(onnx.load_model_from_string(form.model))
        with np.errstate(over="ignore"):
            return form.passes(lambda batch: {"y": evaluator.run(None, {form.signature.input: batch})[0]})

    assert [(form.float16, passes(form)) for form in gpu_forms(file, spec_of(file))] == [
        (True, False),
        (True, False),
        (False, True),
    ]


def test_a_graph_that_cannot_be_captured_runs_without_and_is_not_tried_again(device, file):
    device.refuses = lambda options: options["enable_cuda_graph"]
    opened(file)
    device.options.clear()
    assert_same(opened(file).run(images(2)), stock(file, images(2)), FLOAT16)
    assert [(options["prefer_nhwc"], options["enable_cuda_graph"]) for options in device.options] == [(1, 0)]


def test_a_graph_that_the_gpu_refuses_is_an_error_on_cuda_and_a_warning_on_auto(device, file, caplog):
    device.refuses = lambda options: True
    with pytest.raises(FacecovError, match=r"net.onnx does not run on cuda: .*refused"):
        opened(file)
    assert opened(file, "auto").device == "cpu"
    assert "running on the CPU" in caplog.text


def test_a_cache_that_cannot_be_written(device, file, cache):
    cache.touch()
    assert_same(opened(file).run(images(5)), stock(file, images(5)), FLOAT16)


def test_tensorrt_gets_a_profile_and_an_engine_cache_of_the_models_own(device, file, cache, tmp_path):
    engine = opened(file, "tensorrt")
    assert_same(engine.run(images(200)), stock(file, images(200)), FLOAT16)
    embedder = device.options[-1]
    assert engine.device == "tensorrt"
    assert embedder["trt_fp16_enable"]
    assert embedder["trt_profile_max_shapes"] == f"{engine.signature.input}:64x16x16x3"
    assert max(shape[0] for shape in device.shapes) == 64

    opened(graphs.detector(tmp_path / "detector.onnx"), "tensorrt", size=None)
    detector = device.options[-1]
    assert detector["trt_profile_min_shapes"].endswith(":1x32x32x3")
    assert detector["trt_engine_cache_path"].startswith(str(cache))
    assert detector["trt_engine_cache_path"] != embedder["trt_engine_cache_path"]


def test_a_graph_that_tensorrt_would_partition_is_refused_with_the_way_out(device, file, monkeypatch):
    def partitioned(*arguments):
        raise RuntimeError(
            "EP_FAIL : User needs to provide all the dynamic shape inputs with associated profiles\n"
            "Following input(s) has no associated shape profiles provided: a"
        )

    monkeypatch.setattr(gpu, "inference_on", partitioned)
    with pytest.raises(FacecovError, match=r"net.onnx .* not take the whole graph; use --device cuda$"):
        opened(file, "tensorrt")


def assert_best_rows(cut, whole, scores):
    assert list(cut) == [*whole, "rows_8", "rows_16", "rows_32"]
    for stride in STRIDES:
        rows = cut[f"rows_{stride}"].astype(int)[..., None]
        score = np.prod([whole[f"{name}_{stride}"] for name in scores], axis=0)
        best = -np.sort(-score, axis=1)[:, :TOP_ROWS]
        np.testing.assert_allclose(np.take_along_axis(score, rows, 1), best, atol=1e-4)
        for name in (name for name in whole if name.endswith(f"_{stride}")):
            np.testing.assert_allclose(cut[name], np.take_along_axis(whole[name], rows, 1), atol=1e-4)


@pytest.mark.parametrize("batch_axis", [True, False])
def test_a_detector_gives_only_its_best_rows_at_more_sizes_than_are_kept(device, tmp_path, batch_axis):
    file = graphs.detector(tmp_path / "detector.onnx", batch_axis=batch_axis)
    cuda, cpu = opened(file, size=None), opened(file, "cpu", size=None)
    for width in (*range(32, 900, 32), 32):
        assert_best_rows(cuda.run(images(2, 64, width)), cpu.run(images(2, 64, width)), ["score"])
    assert len(cuda._lanes) == gpu_session._MAX_LANES


def test_yunet_gives_its_best_rows(device, default_weights):
    card, photo = load_card("yunet"), portraits.collins()[None]
    cut, whole = (open_model(card, device=name).run(photo) for name in ("cuda", "cpu"))
    assert_best_rows(cut, whole, ["cls", "obj"])


def test_sface_with_float16_weights_keeps_its_scores(device, default_weights):
    crops = portrait_crops(16)
    half, full = (unit(open_model(load_card("sface"), device=name).run(crops)) for name in ("cuda", "cpu"))
    assert device.options[-1]["prefer_nhwc"] == 1
    assert 0 < np.abs(half @ half.T - full @ full.T).max() < 0.005
