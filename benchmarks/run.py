"""facecov beside its peers, on the same weights, photos and cores. Prints Markdown.

DATA_DIR holds data/lfw/, and SCRFD's weights below models/. The peers are installed into build/ on the
first run. Linux only.

\b
  python benchmarks/run.py DATA_DIR > figures.md
  python benchmarks/run.py DATA_DIR --only align,pipeline --scale 0.2
  python benchmarks/run.py DATA_DIR --device cuda
"""

import subprocess
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from side_by_side import other_cases, photo_cases, process_cases
from side_by_side.environment import pipeline_python
from side_by_side.inputs import Inputs

from facecov._util.threads import usable_cores
from facecov.bench.machine import describe_machine
from facecov.runtime.devices import gpu_fault

ON_CPU = (
    other_cases.embedder,
    photo_cases.align,
    process_cases.start,
    process_cases.openvino,
    photo_cases.pipeline,
    process_cases.pair,
    photo_cases.detect,
    photo_cases.close_up,
    process_cases.memory,
    process_cases.growth,
    other_cases.scores,
    other_cases.evaluation,
)
ON_CUDA = (
    other_cases.gpu_tests,
    other_cases.embedder,
    other_cases.iresnet,
    photo_cases.pipeline,
    process_cases.pair,
    process_cases.new_process,
)
CASES = {case.__name__.replace("_", "-"): case for case in (*ON_CPU, *ON_CUDA)}

_PEER_VERSIONS = """
from importlib.metadata import version
names = "openvino", "opencv-python-headless", "insightface", "numpy"
print(", ".join(f"{name} {version(name)}" for name in names))
"""


def describe(device: str, scale: float) -> None:
    machine = describe_machine(device)
    hardware = [
        machine.processor,
        machine.instruction_set,
        f"{usable_cores()} cores",
        machine.gpu,
        machine.power_mode,
    ]
    peers = subprocess.check_output([pipeline_python(device), "-c", _PEER_VERSIONS], text=True).strip()
    print(f"# facecov beside its peers\n\n- Hardware: {', '.join(filter(None, hardware))}")
    print(f"- Versions: {', '.join(f'{name} {version}' for name, version in machine.versions.items())}")
    print(f"- Peers: {peers}, and the same onnxruntime")
    print(f"- Scale {scale:g}. Contenders take turns, and each time is the median of the rounds.", flush=True)


@click.command(help=__doc__)
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--only", help=f"Some of {', '.join(CASES)}, with commas between.")
@click.option(
    "--scale", type=click.FloatRange(0, 1, min_open=True), default=1, help="The share of the full sizes."
)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
def main(data_dir: Path, only: str | None, scale: float, device: str) -> None:
    names = only.split(",") if only else []
    if unknown := set(names) - set(CASES):
        raise click.UsageError(f"no case is named {', '.join(sorted(unknown))}")
    if not (data_dir / "data/lfw").is_dir():
        raise click.UsageError(f"{data_dir} has no folder data/lfw")
    if device == "cuda" and (fault := gpu_fault(device)):
        raise click.ClickException(f"nothing was measured: {fault}")
    describe(device, scale)
    failed = False
    for case in [CASES[name] for name in names] or (ON_CPU if device == "cpu" else ON_CUDA):
        try:
            with TemporaryDirectory(prefix="facecov-") as scratch:
                case(Inputs(data_dir, Path(scratch), scale, device))
        except Exception:  # one failure must not cost the other figures of a long run
            traceback.print_exc()
            print(f"\nNot measured: {case.__name__} failed.", flush=True)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
