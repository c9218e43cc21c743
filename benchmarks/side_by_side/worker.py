"""One contender, in a process and environment of its own. It imports only NumPy beside that contender.

A contender is a function that does its set-up and returns the work to time. For each line on standard
input, this runs that work once and answers with a line of JSON.
"""

import json
import os
import sys
import time
from importlib import import_module

import numpy as np


def serve(function: str, arguments: dict[str, object]) -> None:
    # Peers print as they please, so only a copy of stdout carries the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module, name = function.split(".")
    work = getattr(import_module(f"side_by_side.{module}"), name)(**arguments)
    for _ in sys.stdin:
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        print(json.dumps([seconds, result], default=np.ndarray.tolist), file=answers, flush=True)


if __name__ == "__main__":
    serve(*json.loads(sys.stdin.readline()))
