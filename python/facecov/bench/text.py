"""A benchmark as tables for a terminal."""

from facecov._util.text import columns, printable
from facecov.bench.photos import GENERATED_SIZE
from facecov.bench.results import Benchmark, Machine, Memory, Photos


def as_text(result: Benchmark) -> str:
    batches = [[str(rate.batch_size), f"{rate.photos_per_second:,.1f}"] for rate in result.throughput]
    stages = [[stage.name, f"{stage.ms_per_photo:.2f}", f"{stage.share:.1%}"] for stage in result.stages]
    rates = result.pairs_per_second
    scoring = {"score listed pairs": rates.listed, "score all pairs": rates.all_pairs, "exact ROC": rates.roc}
    blocks = [
        [*map(printable, heading(result)), _versions(result.machine), _photos(result.photos)],
        columns(
            [
                ["A pair", "ms"],
                ["cold start", f"{result.cold_start_ms:,.0f}"],
                ["warm, p50", f"{result.pair.p50_ms:,.1f}"],
                [f"warm, p99 of {result.pair.pairs:,}", f"{result.pair.p99_ms:,.1f}"],
            ]
        ),
        columns([["Batch size", "photos/s"], *batches]),
        columns([["Stage, on one thread", "ms a photo", "share"], *stages]),
        columns(
            [
                ["Peak memory", "host MB", "GPU MB"],
                ["a pair", *_megabytes(result.pair_memory)],
                ["batches", *_megabytes(result.batch_memory)],
            ]
        ),
        columns(
            [
                ["From embeddings", "million pairs/s"],
                *([name, f"{rate / 1e6:,.1f}"] for name, rate in scoring.items()),
            ]
        ),
        _drift(result),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def heading(result: Benchmark) -> list[str]:
    """What ran, and where."""
    machine = result.machine
    networks = ", ".join(result.networks) + (", on random weights" if result.random_weights else "")
    hardware = [
        f"{machine.processor} ({machine.instruction_set})",
        f"{result.threads} thread{'s' * (result.threads != 1)}",
        machine.gpu,
        machine.power_mode and f"power mode {machine.power_mode}",
    ]
    return [
        f"Pack {result.pack} ({networks}), {result.precision}, mirror {'on' if result.mirror else 'off'}",
        f"{' + '.join(result.providers)} on {', '.join(filter(None, hardware))}",
    ]


def _versions(machine: Machine) -> str:
    return ", ".join(f"{name} {version}" for name, version in machine.versions.items())


def _photos(photos: Photos) -> str:
    kind = "generated, {} × {}".format(*GENERATED_SIZE) if photos.generated else "of yours"
    faults = {"without a usable face": photos.without_face, "more left out as unreadable": photos.unreadable}
    return "; ".join([f"Photos: {photos.count} {kind}", *(f"{n} {what}" for what, n in faults.items() if n)])


def _megabytes(memory: Memory) -> list[str]:
    return ["" if size is None else f"{size:,.0f}" for size in (memory.host_mb, memory.gpu_mb)]


def _drift(result: Benchmark) -> list[str]:
    drift = result.drift
    if drift is None:
        return []
    lines = columns(
        [
            ["Drift from float32 on the CPU", ""],
            [f"score, mean of {drift.pairs:,} pairs", f"{drift.mean:.4f}"],
            ["score, p99", f"{drift.p99:.4f}"],
            ["score, most", f"{drift.max:.4f}"],
            ["least cosine of a face to itself", f"{drift.least_cosine:.4f}"],
        ]
    )
    if result.photos.generated:
        lines.append(
            "Generated photos all show one person. Give your own to see how strangers' scores drift."
        )
    return lines
