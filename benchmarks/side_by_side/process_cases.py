"""Whole processes: start-up, a warm pair, and memory."""

import json
import os
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from facecov._util.threads import usable_cores
from facecov.faces.table_io import read_table
from facecov.models.card import ARCFACE_CROP
from side_by_side.environment import ROOT, pipeline_python
from side_by_side.inputs import Inputs
from side_by_side.markdown import section, table, times
from side_by_side.race import ENVIRONMENT, Contender, Lap, in_turns, median_cosine, once, race

_IMPORTS = "import numpy, cv2, onnxruntime"
_PAIRS_A_ROUND = 20
_COMMAND_ROUNDS = 3
_READINGS = 10
# A process's peak includes its parent's at the time of the fork, so the parent must be this small.
_PEAK_OF = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""


def start(inputs: Inputs) -> None:
    section("Start-up", "A whole process on two LFW photos and a warm cache, with the default settings.")
    commands = {
        f'`python -c "{_IMPORTS}"`': [sys.executable, "-c", _IMPORTS],
        "`facecov-verify`": _verify(inputs, inputs.photos(2)),
    }
    laps = in_turns([partial(_run, line) for line in commands.values()], inputs.sized(30))
    table(
        ["", "ms", "Time against the imports"],
        (
            [name, f"{1e3 * lap.seconds:.0f}", times(lap.seconds / laps[0].seconds)]
            for name, lap in zip(commands, laps, strict=True)
        ),
    )


def openvino(inputs: Inputs) -> None:
    files, cores = inputs.photos(inputs.sized(7701)), usable_cores()
    section(
        "Whole commands, beside OpenVINO",
        f"From {len(files):,} LFW files to a file of embeddings, on warm caches. OpenVINO has the same "
        "weights at its default precision, detects once, and takes the central face.",
    )
    store, vectors, names = (inputs.scratch / name for name in ("faces.parquet", "faces.npy", "files.txt"))
    names.write_text("".join(f"{file}\n" for file in files))
    embed = [sys.executable, "-m", "facecov", "embed", _face_list(inputs, files), "--out", store]
    given = {
        "listed": names,
        "out": vectors,
        "detector": inputs.loadable("yunet"),
        "embedder": inputs.loadable("sface"),
        "template": ARCFACE_CROP.template,
        "cache": inputs.scratch / "openvino",
        "loops": cores,
    }

    def ours() -> Lap:
        store.unlink(missing_ok=True)
        return _run([*embed, "--no-mirror", "--device", "cpu"])

    peer = [pipeline_python("cpu"), "-m", "side_by_side.peer_openvino", json.dumps(given, default=os.fspath)]
    runners = {"`facecov embed --no-mirror`": ours, f"OpenVINO, {cores} loop(s)": partial(_run, peer)}
    laps = in_turns(list(runners.values()), _COMMAND_ROUNDS)
    table(
        ["", "s", "CPU s", "Photos/s", "facecov against it"],
        (
            [
                name,
                f"{lap.seconds:.2f}",
                f"{lap.cpu_seconds:.2f}",
                f"{len(files) / lap.seconds:.0f}",
                times(lap.seconds / laps[0].seconds),
            ]
            for name, lap in zip(runners, laps, strict=True)
        ),
    )
    both = read_table(store).embeddings["sface"], np.load(vectors)
    print(f"\nThe median cosine between their embeddings is {median_cosine(*both):.3f}.")


def new_process(inputs: Inputs) -> None:
    files, store = inputs.photos(inputs.sized(7701)), inputs.scratch / "faces.parquet"
    section("A new process", "Whole commands on a warm cache, with the default settings and `--face center`.")
    commands = {
        "`facecov-verify`": ["verify", *files[:2]],
        f"`facecov embed`, {len(files):,} LFW photos": ["embed", _face_list(inputs, files), "--out", store],
    }

    def run(arguments: list, device: str) -> Lap:
        store.unlink(missing_ok=True)
        return _run([sys.executable, "-m", "facecov", *arguments, "--face", "center", "--device", device])

    devices = list(dict.fromkeys([inputs.device, "cpu"]))
    laps = {
        name: in_turns([partial(run, line, each) for each in devices], 1) for name, line in commands.items()
    }
    table(
        ["", *(f"{device}, s" for device in devices)],
        ([name, *(f"{lap.seconds:.1f}" for lap in own)] for name, own in laps.items()),
    )


def pair(inputs: Inputs) -> None:
    section(f"A warm pair on {inputs.device}", "`Verifier.verify` on two LFW photos, without the mirror.")
    given = {"files": inputs.photos(2 * _PAIRS_A_ROUND), "count": _PAIRS_A_ROUND, "device": inputs.device}
    contenders = [
        Contender(name, "", "ours.pairs", given | {"enrolled": enrolled})
        for name, enrolled in (("Files", False), ("Enrolled faces", True))
    ]
    finishes = race(contenders, inputs.sized(15, 1))
    table(["", "ms a pair"], ([each.name, f"{1e3 * each.seconds / _PAIRS_A_ROUND:.2f}"] for each in finishes))


def memory(inputs: Inputs) -> None:
    section("Peak memory", "Of a whole `facecov-verify` process, on a warm cache.")
    pairs = {
        "LFW": inputs.photos(2),
        "12-megapixel close-ups": inputs.close_ups(2),
        "12 megapixels with a 150-pixel face": inputs.distant(2),
    }
    _run(_verify(inputs, inputs.photos(2)))
    peaks = {
        name: _run([sys.executable, "-S", "-c", _PEAK_OF, *_verify(inputs, files)]).result
        for name, files in pairs.items()
    }
    table(["Photos", "MB"], ([name, f"{int(peak) / 1e6:.0f}"] for name, peak in peaks.items()))


def growth(inputs: Inputs) -> None:
    photos, small, medium, large = (
        inputs.sized(20_000),
        inputs.sized(900),
        inputs.sized(90),
        inputs.sized(5, 1),
    )
    files = [
        *inputs.photos(small),
        *inputs.enlarged(medium),
        *inputs.close_ups(large),
        *inputs.distant(large),
    ]
    random.Random(0).shuffle(files)
    section(
        "Memory over a long run",
        f"{photos:,} photos through one pipeline. They go round {small} from LFW, {medium} enlarged to "
        f"random sizes of up to 4 megapixels, and {2 * large} of 12 megapixels.",
    )
    given = {"files": files, "photos": photos, "readings": _READINGS, "device": inputs.device}
    readings = once(Contender("facecov", "", "ours.memory_growth", given)).result
    table(
        ["Photos", *(f"{done:,}" for done, _ in readings)],
        [["Peak MB", *(f"{peak:.0f}" for _, peak in readings)]],
    )


def _face_list(inputs: Inputs, files: list[Path]) -> Path:
    listed = inputs.scratch / "faces.csv"
    listed.write_text("path,subject\n" + "".join(f"{file},{file.parent.name}\n" for file in files))
    return listed


def _verify(inputs: Inputs, files: list[Path]) -> list:
    return [Path(sys.executable).with_name("facecov-verify"), *files, "--device", inputs.device]


def _run(line: list) -> Lap:
    begun, spent = time.perf_counter(), _children_seconds()
    done = subprocess.run(
        line, capture_output=True, text=True, cwd=ROOT / "benchmarks", env=os.environ | ENVIRONMENT
    )
    seconds = time.perf_counter() - begun
    if done.returncode and "no match" not in done.stdout + done.stderr:
        raise RuntimeError(f"{line} failed: {done.stdout}{done.stderr}")
    return Lap(seconds, done.stdout, _children_seconds() - spent)


def _children_seconds() -> float:
    spent = os.times()
    return spent.children_user + spent.children_system
