"""What w600k_mbf, TPE and fusion add to SFace, on people who were not used for fitting.

FACECOV_MODELS=$(python tests/support/weights.py w600k_mbf) python benchmarks/fitting_ablation.py \\
    --cfp CFP/Data/Images --fgnet FGNET --mfr2 MFR2 --faces tables/
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.text import columns
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.fitting import fit
from facecov.fitting.calibration import operating_points
from facecov.fitting.data import embedded
from facecov.fitting.people import People
from facecov.models.card_io import load_card
from facecov.models.pack import Network, Pack
from facecov.protocols import open_faces
from facecov.scoring import Scorer

FMR = 1e-2  # all that a small fit supports
# The share of the people to fit on, and a FAR that the others can measure.
DATA_SETS = {"cfp": (0.6, 1e-3), "fgnet": (0.6, 1e-3), "mfr2": (0.7, 1e-2)}
PACK = Pack("both", load_card("yunet"), (Network(load_card("sface")), Network(load_card("w600k_mbf"))))


def trial(table: FaceTable, share: float, far: float, across: str | None, seed: int) -> dict[str, float]:
    """Fit on a random share of the people, and test on the others."""
    names = np.random.default_rng(seed).permutation(np.unique(table.subjects))
    seen = np.isin(table.subjects, names[: round(share * len(names))])
    fitted, test = fit(PACK, table.take(seen), seed=seed, across=across), table.take(~seen)
    people = People.of(test, across)
    packs = {network.card.name: replace(PACK, networks=(network,)) for network in PACK.networks}
    packs |= {step.name.partition(" (")[0]: step.pack for step in fitted.steps if "TPE" in step.name}
    packs |= {"plain mean": PACK, "fitted pack": fitted.pack}
    figures = {}
    for name, pack in packs.items():
        scorer = Scorer.for_pack(pack, test.take(people.rows))
        figures[name] = 100 * (operating_points(scorer, test, people, [far])[0][far].tar or 0)
    a, b = np.triu_indices(len(people.rows), 1)
    impostor = people.are_pairs(a, b) & (people.person[a] != people.person[b])
    matches = scorer.score(a[impostor], b[impostor])[-1] >= fitted.thresholds["float"].points[FMR].threshold
    return figures | {f"its FMR over the stated {FMR:g}": float(matches.mean()) / FMR}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in DATA_SETS:
        parser.add_argument(f"--{name}", type=Path, help="a folder of people, or a face table")
    parser.add_argument("--faces", type=Path, help="a folder of face tables, to reuse or to write")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()

    for name, (share, far) in DATA_SETS.items():
        if (data := getattr(arguments, name)) is None:
            continue
        store = arguments.faces and arguments.faces / f"{name}.parquet"
        table = embedded(PACK, open_faces(data), FaceRule("center"), store, mirror=True)
        table = replace(table, covariates={"profile": np.array([float("profile" in p) for p in table.paths])})
        found, across = defaultdict(list), "profile" if name == "cfp" else None
        for seed in range(arguments.seeds):
            for system, figure in trial(table, share, far, across, seed).items():
                found[system].append(figure)
        rows = [(key, f"{np.mean(each):.2f}", *(f"{x:.2f}" for x in each)) for key, each in found.items()]
        header = (f"{name}: TAR at FAR {far:g}, %", "Mean", *map(str, range(arguments.seeds)))
        print(*columns([header, *rows]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
