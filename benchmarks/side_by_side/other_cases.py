"""Score files beside bob.measure, and the comparisons that have scripts of their own."""

import subprocess
import sys

import numpy as np

from facecov.models.card_io import save_card
from side_by_side.environment import ROOT, bob_python
from side_by_side.inputs import Inputs
from side_by_side.markdown import section, table, times
from side_by_side.race import Contender, once, race

_FARS = (1e-1, 1e-2, 1e-3, 1e-4)
_GENUINE_SHARE, _GENUINE_LEAD = 0.1, 4


def scores(inputs: Inputs) -> None:
    section(
        "Score files",
        "From a two-column file to a ROC, the EER and four operating points; facecov adds intervals. A new "
        "process runs once and pays for its imports, and bob.measure's for compiling its functions.",
    )
    rows = []
    for count in (10_000, inputs.sized(5_000_000)):
        rng, file = np.random.default_rng(0), inputs.scratch / "scores.txt"
        genuine = rng.random(count) < _GENUINE_SHARE
        np.savetxt(file, np.column_stack([2 * genuine - 1, rng.normal(_GENUINE_LEAD * genuine)]), "%d %.6f")
        given = {"file": file, "fars": _FARS}
        contenders = [
            Contender("facecov", "", "ours_scores.score_file", given),
            Contender("bob.measure", "", "peer_bob.score_file", given, bob_python()),
        ]
        for process, (ours, bob) in (("warm", race(contenders, 3)), ("new", map(once, contenders))):
            taken = (f"{each.seconds:.3f}" for each in (ours, bob))
            eers = f"{ours.result:.5f} and {bob.result:.5f}"
            rows.append([f"{count:,}", process, *taken, times(bob.seconds / ours.seconds), eers])
    table(["Scores", "Process", "facecov, s", "bob.measure, s", "Speed of facecov", "EER"], rows)


def embedder(inputs: Inputs) -> None:
    section("SFace", "`benchmarks/embedder.py`")
    _embedder(inputs, "sface")


def iresnet(inputs: Inputs) -> None:
    from facecov.training import require_torch

    require_torch()
    from facecov.training.random_pack import random_pack

    section("IResNet-50 on random weights", "`benchmarks/embedder.py`")
    folder = inputs.scratch / "iresnet50"
    save_card(random_pack("iresnet50", folder).networks[0].card, inputs.scratch / "iresnet50.toml")
    _embedder(inputs, inputs.scratch / "iresnet50.toml", "--models", folder)


def evaluation(inputs: Inputs) -> None:
    section("Evaluation", "`benchmarks/evaluation.py`")
    _quoted("benchmarks/evaluation.py", inputs.scratch / "evaluation", "--scale", inputs.scale)


def gpu_tests(inputs: Inputs) -> None:
    section("GPU tests", "`pytest -m gpu`")
    _quoted("-m", "pytest", "-m", "gpu", "--quiet")


def _embedder(inputs: Inputs, network: object, *options: object) -> None:
    batch = inputs.sized(8) if inputs.device == "cpu" else 256
    sizes = ["--batch", batch, "--rounds", inputs.sized(20)]
    _quoted("benchmarks/embedder.py", "--network", network, "--device", inputs.device, *sizes, *options)


def _quoted(*arguments: object) -> None:
    print("```text", flush=True)
    try:
        subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, check=True)
    finally:
        print("```", flush=True)
