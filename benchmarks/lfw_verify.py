"""LFW's ten-fold accuracy through `facecov-verify --pairs`, scored here without facecov's evaluation.

python benchmarks/lfw_verify.py LFW_DIR [OPTIONS OF facecov-verify]
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDS = 10


def main(folder: Path, options: list[str]) -> None:
    rows = [line.split() for line in (folder / "pairs.txt").read_text().splitlines()[1:]]
    same = np.array([len(row) == 3 for row in rows])
    pairs = [(row[:2], [row[0], row[2]] if len(row) == 3 else row[2:]) for row in rows]
    lines = (",".join(f"{folder}/{name}/{name}_{int(n):04d}.jpg" for name, n in pair) for pair in pairs)
    command = [sys.executable, "-m", "facecov", "verify", "--pairs", "-", "--face", "center", *options]
    output = subprocess.check_output(command, input="\n".join(lines), text=True)
    answers = [json.loads(line) for line in output.splitlines()]

    scores = np.array([-1 if answer["score"] is None else answer["score"] for answer in answers])
    right = (scores >= np.unique(scores)[:, None]) == same
    fold = np.arange(len(rows)) * FOLDS // len(rows)
    accuracy = [right[right[:, fold != k].sum(axis=1).argmax(), fold == k].mean() for k in range(FOLDS)]
    decisions = np.array([answer["decision"] for answer in answers])
    print(f"accuracy {np.mean(accuracy):.2%} ± {np.std(accuracy):.2%}")
    print(f"pack threshold: {np.sum(decisions[same] == 'match')} of {same.sum()} genuine match,")
    print(f"{np.sum(decisions[~same] == 'match')} impostors match, {np.sum(scores == -1)} cannot be compared")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
