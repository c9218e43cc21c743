"""Choosing a device, with a stand-in for NVIDIA's driver and the real onnxruntime."""

import ctypes
import platform
from types import SimpleNamespace

import onnx
import pytest

from facecov.errors import FacecovError, InputError
from facecov.runtime import devices, driver
from facecov.runtime.ort import cpu_inference, ort
from facecov.runtime.session import device_for_one_pair, open_session
from support import graphs


def fake_driver(init=0, version=99_000, memory=None):
    def setting(position, value):
        def call(*arguments):
            getattr(arguments[position], "_obj", arguments[position]).value = value
            return 0

        return call

    return SimpleNamespace(
        cuInit=lambda flags: init,
        cuDeviceGet=setting(0, 0),
        cuDeviceGetName=setting(0, b"Test GPU"),
        cuDriverGetVersion=setting(0, version),
        cuGetErrorString=setting(1, b"driver and library mismatch"),
        cuDevicePrimaryCtxRetain=setting(0, 1),
        cuCtxSetCurrent=lambda context: 0,
        cuMemHostAlloc=setting(0, ctypes.addressof(memory)) if memory else lambda *arguments: 2,
    )


@pytest.fixture
def open_with(tmp_path, cache, monkeypatch):
    file = graphs.embedder(tmp_path / "net.onnx")

    def opened(library, device):
        devices.gpu_fault.cache_clear()
        monkeypatch.setattr(driver, "_library", lambda: library)
        return open_session(graphs.spec_of(file), lambda: file, device=device)

    yield opened
    devices.gpu_fault.cache_clear()


@pytest.mark.parametrize("library", [None, fake_driver(init=100)])
def test_auto_is_quiet_where_there_is_no_gpu(open_with, library, caplog, capfd):
    assert open_with(library, "auto").device == "cpu"
    assert not caplog.records
    assert tuple(capfd.readouterr()) == ("", "")


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_asking_for_a_gpu_fails_where_there_is_none(open_with, device):
    with pytest.raises(FacecovError, match=f"cannot use {device}: no NVIDIA GPU"):
        open_with(None, device)


def test_an_unknown_device(open_with):
    with pytest.raises(InputError, match="auto, cpu, cuda, tensorrt"):
        open_with(None, "gpu")


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        (fake_driver(init=803), "error 803: driver and library mismatch"),
        (fake_driver(version=11_080), "runs at most 11.8"),
        (fake_driver(), "onnxruntime cannot use the Test GPU"),
    ],
)
def test_an_unusable_gpu_is_explained(open_with, library, cause, caplog, capfd):
    if driver.find_gpu() or "CUDAExecutionProvider" not in ort.get_available_providers():
        pytest.skip("needs onnxruntime-gpu on a machine without a GPU")
    assert open_with(library, "auto").device == "cpu"
    assert cause in caplog.text
    with pytest.raises(FacecovError, match=cause):
        open_with(library, "cuda")
    assert capfd.readouterr().out == ""


def test_an_unusable_gpu_is_explained_for_one_pair_too(open_with, caplog):
    open_with(fake_driver(init=804), "cpu")
    assert device_for_one_pair("auto") == "cpu"
    assert "error 804" in caplog.text


def test_a_build_without_cuda_is_explained(open_with, monkeypatch):
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(FacecovError, match="has no CUDAExecutionProvider"):
        open_with(fake_driver(), "cuda")


@pytest.fixture
def fault_of(monkeypatch):
    """The fault found on a GPU that fails with `error` at one operator, and otherwise works."""

    def found(operator, error, kernel="6.8.0-generic", cuda=99_000):
        def inference_on(model, providers):
            graph = (onnx.load_from_string if isinstance(model, bytes) else onnx.load)(model).graph
            if any(node.op_type == operator for node in graph.node):
                raise RuntimeError(error)
            return cpu_inference(model)

        devices.gpu_fault.cache_clear()
        monkeypatch.setattr(devices, "inference_on", inference_on)
        monkeypatch.setattr(driver, "_library", lambda: fake_driver(version=cuda))
        monkeypatch.setattr(platform, "release", lambda: kernel)
        monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
        monkeypatch.setattr(ort, "cuda_version", "13.0", raising=False)
        monkeypatch.setattr(
            ort, "preload_dlls", lambda: print("Failed to load libcufft.so") if "kernel" in error else None
        )
        return devices.gpu_fault("cuda")

    yield found
    devices.gpu_fault.cache_clear()


def test_a_gpu_works_only_once_it_has_convolved(fault_of):
    assert fault_of(None, "") is None
    assert "(no libcudnn.so.9); install CUDA and cuDNN" in fault_of("Conv", "no libcudnn.so.9")


def test_one_pair_does_not_wait_for_cudnn(fault_of, cache, caplog):
    fault_of("Conv", "no libcudnn.so.9")
    assert (device_for_one_pair("auto"), caplog.text) == ("cpu", "")


@pytest.mark.parametrize(
    ("kernel", "advice"),
    [("6.8.0-generic", "V100"), ("6.8.12-tegra", "onnxruntime-gpu>=1.32"), ("5.15.148-tegra", "jp6/cu126")],
)
def test_no_kernel_image_calls_for_another_build_and_not_for_libraries(fault_of, kernel, advice):
    error = "CUDA error cudaErrorNoKernelImageForDevice:no kernel image is available for execution"
    fault = fault_of("Sigmoid", error, kernel)
    assert "no kernel image" in fault
    assert advice in fault
    assert "cudnn" not in fault.lower()


def test_a_jetson_is_never_sent_to_pypi_for_cuda(fault_of):
    assert "jp6/cu126" in fault_of(None, "", "5.15.148-tegra", cuda=12_060)
    assert "pip" not in fault_of("Conv", "no libcudnn.so.9", "5.15.148-tegra")


def test_pinned_memory_is_the_drivers_or_else_ordinary(monkeypatch):
    memory = ctypes.create_string_buffer(4)
    monkeypatch.setattr(driver, "_library", lambda: fake_driver(memory=memory))
    driver.pinned_bytes(4)[:] = list(b"face")
    assert memory.raw == b"face"
    monkeypatch.setattr(driver, "_library", fake_driver)
    assert driver.pinned_bytes(4).shape == (4,)
