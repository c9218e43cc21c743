"""Regenerate the guard that facecov ships for a pack's network.

python benchmarks/fit_guard.py DATA_DIR --cache DIR [--model default] [--margin START SLOPE]

DATA_DIR holds lfw/, cfp/ and fgnet/. The people whom benchmarks/guard.py measures are left out, apart from
FG-NET's, whom it cross-validates.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from guard_data import GuardData, add_arguments

from facecov.fitting.guard import with_children
from facecov.models.guard import INDEX, SHIPPED, Ramp
from facecov.models.records import read_toml, write_toml
from facecov.models.signature import card_digest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--out", type=Path, help="the .npz file; by default among facecov's own guards")
    parser.add_argument("--margin", type=float, nargs=2, help="its start and slope, by product of nuisances")
    arguments = parser.parse_args()
    data = GuardData(arguments)
    examples = data.examples()
    guard = data.fit(examples)
    if arguments.margin:
        guard = replace(guard, alike=Ramp(*arguments.margin))
    children = data.table("fgnet")
    guard = with_children(guard, data.embeddings(children), data.ages(children), data.embeddings(data.fitted))
    out = arguments.out or SHIPPED / f"{data.card.name}.npz"
    out.write_bytes(guard.content)
    if not arguments.out:
        write_toml(INDEX, read_toml(INDEX) | {card_digest(data.card): out.name})
    print(f"{len(examples.rows):,} examples of {len(set(data.fitted.subjects)):,} people: wrote {out}")


if __name__ == "__main__":
    main()
