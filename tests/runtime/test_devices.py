"""Choosing a device, with a stand-in for NVIDIA's driver and the real onnxruntime."""

import ctypes
from types import SimpleNamespace

import pytest

from facecov.errors import FacecovError, InputError
from facecov.runtime import devices, driver
from facecov.runtime.ort import ort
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


def test_pinned_memory_is_the_drivers_or_else_ordinary(monkeypatch):
    memory = ctypes.create_string_buffer(4)
    monkeypatch.setattr(driver, "_library", lambda: fake_driver(memory=memory))
    driver.pinned_bytes(4)[:] = list(b"face")
    assert memory.raw == b"face"
    monkeypatch.setattr(driver, "_library", fake_driver)
    assert driver.pinned_bytes(4).shape == (4,)
