"""An embedder in facecov against the same weights in stock onnxruntime, side by side.

python benchmarks/embedder.py
python benchmarks/embedder.py --device cuda --batch 256
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np

from facecov.cli import options
from facecov.models.card_io import load_card
from facecov.models.loading import open_model
from facecov.models.weights import obtain_weights
from facecov.runtime.devices import PROVIDERS, inference_on
from facecov.runtime.graph.axes import free_reshapes
from facecov.runtime.graph.pixels import SourceInput
from facecov.runtime.graph.source import probe_images, read_graph
from facecov.runtime.ort import CPU, ort

_OVERLAPPED, _OVERLAPPED_BATCHES = "facecov, 3 callers", 12


def stock_runner(card, file, crops, device, threads) -> Callable[[], object]:
    """Default settings, and input that is normalised beforehand.

    The graph is changed only so that it loads and takes a batch: SFace's file does neither as shipped.
    """
    graph = read_graph(file)
    source = SourceInput.of(graph)
    free_reshapes(graph, source.batch)
    graph.input.type.tensor_type.shape.dim[0].dim_param = "batch"
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = threads
    inference = inference_on(
        graph.to_bytes(), [(CPU if device == "cpu" else PROVIDERS["cuda"], {})], settings
    )
    floats = np.stack([source.feed(crop, card.normalisation)[source.name][0] for crop in crops])
    batches = np.split(floats, len(floats)) if device == "cpu" else [floats]  # a CPU does best one by one
    return lambda: [inference.run(None, {source.name: batch}) for batch in batches]


def median_seconds(runners: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """They take turns, so that a busy spell of the machine slows them all. The first round warms up."""
    seconds = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: float(np.median(times[1:])) for name, times in seconds.items()}


@click.command(help=__doc__)
@click.option("--network", default="sface", show_default=True, help="A card's name, or its .toml file.")
@click.option("--batch", default=8, show_default=True)
@click.option("--rounds", default=20, show_default=True)
@click.option("--threads", default=1, show_default=True)
@options.device
@options.models
def main(network: str, batch: int, rounds: int, threads: int, device: str, models: tuple[Path, ...]):
    card = load_card(network)
    images = probe_images(*card.crop.size)
    crops = np.resize(images, (batch, *images.shape[1:]))
    session = open_model(card, folders=models, device=device, threads=threads)
    runners = {
        "stock onnxruntime": stock_runner(card, obtain_weights(card, models), crops, session.device, threads),
        "facecov": lambda: session.run(crops),
    }
    if session.device != "cpu":
        # The pipeline's way: one caller uploads while the GPU works for another.
        callers = ThreadPoolExecutor(3)
        runners[_OVERLAPPED] = lambda: list(callers.map(session.run, [crops] * _OVERLAPPED_BATCHES))
    fastest = open_model(card, folders=models, device=device, threads=threads, fastest=True)
    if fastest.precision != session.precision:
        runners[f"facecov {fastest.precision}"] = lambda: fastest.run(crops)
    seconds = median_seconds(runners, rounds)
    if _OVERLAPPED in seconds:
        seconds[_OVERLAPPED] /= _OVERLAPPED_BATCHES
    print(f"{card.name} on {session.device}, {threads} thread(s), batch {batch}, ORT {ort.__version__}")
    for name, taken in seconds.items():
        ratio = seconds["stock onnxruntime"] / taken
        print(f"{name:<18} {taken / batch * 1e3:7.2f} ms {batch / taken:9.0f} faces/s {ratio:6.2f} × stock")


if __name__ == "__main__":
    main()
