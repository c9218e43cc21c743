"""Regenerate the guard that facecov ships for a pack's network.

python benchmarks/fit_guard.py DATA_DIR --cache DIR [--model default] [--start 0.028]

DATA_DIR holds lfw/, cfp/ and fgnet/. The people whom benchmarks/guard.py measures are left out, apart from
FG-NET's, whom it cross-validates.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from guard_data import GuardData, add_arguments

from facecov.fitting.guard import fit_guard, with_children
from facecov.models.guard import INDEX, SHIPPED
from facecov.models.records import read_toml, write_toml
from facecov.models.signature import card_digest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--out", type=Path, help="the .npz file; by default among facecov's own guards")
    parser.add_argument("--start", type=float, help="the product of nuisances at which a margin starts")
    arguments = parser.parse_args()
    data = GuardData(arguments)
    examples = data.examples()
    guard = fit_guard(examples, data.maker.layers, np.random.default_rng(0), data.roundings())
    if arguments.start is not None:
        guard = replace(guard, alike=replace(guard.alike, start=arguments.start))
    children = data.table("fgnet")
    guard = with_children(guard, data.embeddings(children), data.ages(children), data.embeddings(data.fitted))
    out = arguments.out or SHIPPED / f"{data.card.name}.npz"
    out.write_bytes(guard.content)
    if not arguments.out:
        write_toml(INDEX, read_toml(INDEX) | {card_digest(data.card): out.name})
    print(f"{len(examples.rows):,} examples of {len(set(data.fitted.subjects)):,} people: wrote {out}")


if __name__ == "__main__":
    main()
