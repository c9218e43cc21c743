"""A benchmark as a picture."""

from pathlib import Path

from matplotlib.axes import Axes

from facecov.bench.results import Benchmark
from facecov.bench.text import heading
from facecov.report.plot_file import new_plot


def plot_benchmark(result: Benchmark, path: Path) -> None:
    with new_plot(path, inches=(12, 4)) as figure:
        figure.suptitle("\n".join(heading(result)), size=10, parse_math=False)
        pair, batches, stages = figure.subplots(1, 3)
        latencies = {"cold start": result.cold_start_ms, "p50": result.pair.p50_ms, "p99": result.pair.p99_ms}
        _bars(pair, "A pair, in milliseconds", latencies, "{:,.1f}")
        rates = {f"batch of {rate.batch_size}": rate.photos_per_second for rate in result.throughput}
        _bars(batches, "Photos a second", rates, "{:,.1f}")
        shares = {stage.name: stage.share for stage in result.stages}
        _bars(stages, "Share of a photo's time", shares, "{:.1%}")


def _bars(axes: Axes, title: str, values: dict[str, float], form: str) -> None:
    axes.bar_label(axes.barh(list(values), list(values.values())), fmt=form, padding=3)
    axes.set(title=title, xticks=[], xlim=(0, 1.25 * max(values.values())))
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
