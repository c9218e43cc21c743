"""facecov doctor: what is installed, what works, and how to mend the rest.

Each probe imports what it tests, so that the command still runs where that import is the fault.
"""

import platform
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import click

from facecov import __version__
from facecov._util.threads import usable_cores
from facecov.cli import ERROR, options
from facecov.runtime import remedies

_MODULES = {
    "numpy": "numpy",
    "onnx": "onnx",
    "pillow": "PIL.Image",
    "pyarrow": "pyarrow",
}
_MEND_FACECOV = "install facecov again, with pip install --force-reinstall --no-deps"


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    text: str
    remedy: str | None = None  # set where something is broken


Probe = Callable[[], Iterator[Diagnosis]]


def _processor() -> Iterator[Diagnosis]:
    from facecov import _core

    yield Diagnosis("instruction set", f"{_core.isa.active()} (of {', '.join(_core.isa.supported())})")
    yield Diagnosis("cores", str(usable_cores()))


def _library(package: str) -> Iterator[Diagnosis]:
    import_module(_MODULES[package])
    yield Diagnosis(package, metadata.version(package))


def _heic() -> Iterator[Diagnosis]:
    from facecov.faces.image.heic import INSTALL, heic_fault

    if fault := heic_fault():  # it may have been removed on purpose
        yield Diagnosis("HEIC", f"refused: {fault}; to read it, run `{INSTALL}`")
    else:
        yield Diagnosis("HEIC", f"works, with pillow-heif {metadata.version('pillow-heif')}")


def _runtime() -> Iterator[Diagnosis]:
    installed = remedies.installed_runtimes()
    if len(installed) > 1:
        clash = f"{' and '.join(installed)} overwrite each other's files"
        yield Diagnosis("onnxruntime", clash, remedies.for_runtime())
    from facecov.runtime.devices import NO_GPU, PROVIDERS, gpu_fault, run_example
    from facecov.runtime.driver import find_gpu
    from facecov.runtime.ort import CPU, ort

    yield Diagnosis("onnxruntime", f"{ort.__version__} ({', '.join(installed)})")
    yield Diagnosis("providers built in", ", ".join(ort.get_available_providers()))
    run_example(CPU)
    yield Diagnosis("cpu", "works")
    for device, provider in PROVIDERS.items():
        fault = gpu_fault(device)
        if fault is None and (gpu := find_gpu()):
            yield Diagnosis(
                device, f"works on the {gpu.name}, whose driver runs CUDA {gpu.cuda[0]}.{gpu.cuda[1]}"
            )
        elif fault == NO_GPU or device != "cuda":  # TensorRT is optional
            yield Diagnosis(device, f"not available: {fault}")
        else:
            built_in = provider in ort.get_available_providers()
            yield Diagnosis(device, "does not work", fault if built_in else remedies.for_runtime())


def _cache() -> Iterator[Diagnosis]:
    from facecov.runtime.cache import cache_folder

    folder = cache_folder().absolute()
    megabytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
    try:
        tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
        state = "safe to delete"
    except OSError as error:
        state = f"not writable ({error.strerror}): models that it lacks are prepared at every start"
    yield Diagnosis("cache", f"{folder}, {megabytes:.0f} MB, {state}")


def _weights(model: str, folders: Sequence[Path]) -> Iterator[Diagnosis]:
    from facecov.models.pack_io import load_pack
    from facecov.models.weights import find_weights, model_folders

    for folder in model_folders():
        if not folder.is_dir():
            yield Diagnosis("FACECOV_MODELS", f"{folder} is not a folder", "correct or unset FACECOV_MODELS")
    for card in load_pack(model).cards:
        if file := find_weights(card, folders):
            yield Diagnosis(card.name, str(file))
        elif card.source:
            from facecov.models.download import address

            yield Diagnosis(card.name, f"not here; fetched on first use from {address(card)}")
        else:
            yield Diagnosis(card.name, "not here", f"give the folder that holds {card.file} with --models")


def _diagnoses(model: str, folders: Sequence[Path]) -> Iterator[Diagnosis]:
    yield Diagnosis("facecov", __version__)
    yield Diagnosis("python", f"{platform.python_version()} on {platform.platform()}, {sys.executable}")
    probes: list[tuple[str, Probe, str]] = [
        ("extension", _processor, _MEND_FACECOV),
        *((name, partial(_library, name), remedies.for_library(name)) for name in _MODULES),
        ("HEIC", _heic, remedies.for_library("pillow-heif")),
        ("onnxruntime", _runtime, remedies.for_runtime()),
        ("cache", _cache, "set FACECOV_CACHE to a folder of your own"),
        ("pack", partial(_weights, model, folders), f"check --model, or {_MEND_FACECOV}"),
    ]
    for topic, probe, remedy in probes:
        try:
            yield from probe()
        except Exception as error:
            yield Diagnosis(topic, f"{type(error).__name__}: {error}", remedy)


@click.command("doctor", epilog="Example: facecov doctor --models weights/")
@options.model
@options.models
@click.pass_context
def command(ctx: click.Context, model: str, models: tuple[Path, ...]) -> None:
    """Show versions, devices, the cache and the weights, and how to mend what is broken.

    It downloads nothing. The exit status is 2 where something is broken.
    """
    broken = False
    for diagnosis in _diagnoses(model, models):
        click.echo(f"{diagnosis.topic:<19} {diagnosis.text}")
        if diagnosis.remedy:
            click.echo(f"{'  BROKEN. To mend:':<19} {diagnosis.remedy}")
            broken = True
    if broken:
        ctx.exit(ERROR)
