"""A photo's CPU time outside onnxruntime, against another installation of facecov, such as release 0.1.0.

python benchmarks/outside_runtime.py OTHER_PYTHON PHOTO_DIR... [--photos 320] [--face largest]

OTHER_PYTHON is the command that starts that installation's Python. The two take turns on one thread, with
mirror features off, and the best round of each counts.
"""

import argparse
import json
import random
import shlex
import subprocess
import sys
import time
from pathlib import Path


def serve(policy):
    """Answers each list of files with seconds: outside onnxruntime, in the detector, in the embedder."""
    import onnxruntime

    from facecov.faces.pipeline import Pipeline
    from facecov.faces.table import FaceTable
    from facecov.models.pack_io import load_pack

    try:
        from facecov.faces.detection.policy import FaceRule
    except ImportError:  # release 0.1.0
        from facecov.faces.policy import FaceRule

    inside, run = {"detector": 0.0, "embedder": 0.0}, onnxruntime.InferenceSession.run

    def timed(*arguments):
        start = time.thread_time()
        outputs = run(*arguments)
        inside["detector" if len(outputs) > 3 else "embedder"] += time.thread_time() - start
        return outputs

    onnxruntime.InferenceSession.run = timed
    pipeline = Pipeline(load_pack("default"), device="cpu", threads=1, mirror=False)
    for line in sys.stdin:
        files = json.loads(line)
        inside.update(detector=0.0, embedder=0.0)
        start = time.process_time()
        pipeline.embed(FaceTable.pending(files, files), FaceRule(policy))
        print(json.dumps([time.process_time() - start - sum(inside.values()), *inside.values()]), flush=True)


def ask(side, files):
    print(json.dumps(files), file=side.stdin, flush=True)
    return [1e3 * seconds / len(files) for seconds in json.loads(side.stdout.readline())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--photos", type=int, default=320)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--face", default="largest")
    arguments = parser.parse_args()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script = [__file__, "--serve", arguments.face]
    with (
        subprocess.Popen([sys.executable, *script], **pipes) as ours,
        subprocess.Popen([*shlex.split(arguments.other), *script], **pipes) as other,
    ):
        for folder in arguments.folders:
            files = sorted(str(file) for file in folder.rglob("*") if file.suffix.lower() in (".jpg", ".png"))
            files = random.Random(0).sample(files, min(arguments.photos, len(files)))
            rounds = [(ask(ours, files), ask(other, files)) for _ in range(arguments.rounds)]
            now, before = ([min(times) for times in zip(*side)] for side in zip(*rounds))  # noqa: B905
            print(f"{folder.name}, {len(files)} photos; ms a photo, here and in the other")
            for name, a, b in zip(("outside onnxruntime", "detector", "embedder"), now, before, strict=True):
                print(f"  {name:20} {a:6.2f} {b:6.2f}   {a / b:.2f}×", flush=True)


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1:2] == ["--serve"] else main()
