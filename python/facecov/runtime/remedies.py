"""How to mend an installation. It imports only the standard library, since anything else may be the fault.

A Jetson has CUDA from JetPack, and perhaps an onnxruntime that PyPI cannot give back: no remedy removes them.
"""

import platform
from pathlib import Path

_RUNTIMES = ("onnxruntime-gpu", "onnxruntime")
_JETPACK_6_INDEX = "https://pypi.jetson-ai-lab.io/jp6/cu126"
_NUMPY_1 = '"numpy<2"'  # JetPack 6's onnxruntime was compiled against it


def _on_jetson() -> bool:
    return "tegra" in platform.release()


def _on_jetpack_6() -> bool:
    return _on_jetson() and platform.release().startswith("5.")  # JetPack 7 has Linux 6


def installed_runtimes() -> list[str]:
    from importlib import metadata  # slow, and each start imports this module

    return [name for name in _RUNTIMES if any(metadata.distributions(name=name))]


def for_library(package: str) -> str:
    command = f"pip install --force-reinstall {package}"
    return f"{command} {_NUMPY_1}" if _on_jetpack_6() else command


def for_runtime() -> str:
    """For an onnxruntime that does not load, lacks CUDA, or is installed under both names."""
    if not _on_jetson():
        plain = platform.machine() in ("aarch64", "arm64") or platform.system() == "Darwin"
        gpu = not plain or Path("/dev/nvidiactl").exists()
        package = "onnxruntime-gpu" if gpu else "onnxruntime"
        return f"pip uninstall -y {' '.join(_RUNTIMES)} && pip install {package}"
    steps = []
    if "onnxruntime" in installed_runtimes():
        steps.append("`pip uninstall -y onnxruntime`")
    if _on_jetpack_6():
        steps.append(f"`pip install {_NUMPY_1}`")
    steps.append(f"if the fault remains, {_jetson_build()}" if steps else _jetson_build())
    return ", then ".join(steps)


def for_missing_kernels() -> str:
    """For a build that has no code for this GPU. Installing CUDA would not help."""
    if _on_jetson():
        return _jetson_build()
    return (
        "install a release of onnxruntime-gpu that supports it, or build one from source; "
        "on x86, 1.32 has no code for a V100 or a B200"
    )


def for_old_driver() -> str:
    if _on_jetson():
        return _jetson_build() if _on_jetpack_6() else "update JetPack"
    return 'update the driver or, for CUDA 12, `pip install "onnxruntime-gpu[cuda,cudnn]<1.27"`'


def for_gpu_libraries(device: str) -> str:
    if _on_jetson():
        return "install JetPack's libraries with `sudo apt-get install nvidia-jetpack`"
    if device == "tensorrt":
        return "install TensorRT 10 and put its libraries on LD_LIBRARY_PATH, or use --device cuda"
    return 'install CUDA and cuDNN with `pip install "onnxruntime-gpu[cuda,cudnn]"`'


def _jetson_build() -> str:
    source = (
        f"--index-url {_JETPACK_6_INDEX} onnxruntime-gpu" if _on_jetpack_6() else '"onnxruntime-gpu>=1.32"'
    )
    return (
        f"run `pip install --force-reinstall --no-deps {source}`, "
        "naming your own wheel instead if you built one for this Jetson"
    )
