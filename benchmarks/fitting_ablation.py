"""What TPE and fusion add: fitted on CFP's splits 1 to 3, tested on all frontal-profile pairs of 4 and 5.

python benchmarks/fitting_ablation.py CFP_DIR --models MODELS_DIR --faces cfp.parquet
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from facecov._util.text import columns
from facecov.evaluation.roc import Block, exact_roc
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import FaceTable
from facecov.fitting import fit
from facecov.fitting.data import embedded
from facecov.models.card_io import load_card
from facecov.models.pack import PAPER_FUSION, Network, Pack
from facecov.protocols import open_faces
from facecov.scoring import Scorer

FAR = 1e-3
FITTED_PEOPLE, ALL_PEOPLE = 150, 250  # each split has the next 50


def frontal_profile_tar(pack: Pack, table: FaceTable) -> float:
    frontal = np.array(["frontal" in path for path in table.paths])
    a, b = np.nonzero(frontal[:, None] & ~frontal)
    block = Block.of(Scorer.for_pack(pack, table).score(a, b)[-1], table.subjects[a] == table.subjects[b])
    return 100 * exact_roc(lambda: [block], fars=[FAR])[0][0][0].at_far[FAR].tar


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cfp", type=Path, help="the folder that holds Data/Images")
    parser.add_argument("--models", type=Path, action="append", default=[], help="holds MobileFaceNet.onnx")
    parser.add_argument("--faces", type=Path, help="a face table to reuse or to write")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()

    pack = Pack(
        "both", load_card("yunet"), (Network(load_card("sface")), Network(load_card("mobilefacenet")))
    )
    faces = open_faces(arguments.cfp / "Data/Images")
    faces = faces.take(faces.subjects.astype(int) <= ALL_PEOPLE)
    table = embedded(
        pack, faces, FaceRule("center", True), arguments.faces, mirror=True, models=arguments.models
    )
    seen = table.subjects.astype(int) <= FITTED_PEOPLE
    fits = [fit(pack, table.take(seen), seed=seed) for seed in range(arguments.seeds)]

    systems: dict[str, list[Pack]] = {}
    kept: dict[str, int] = {}
    for network in pack.networks:
        name = network.card.name
        steps = [step for each in fits for step in each.steps if step.name.startswith(f"{name} + TPE")]
        systems[name] = [replace(pack, networks=(network,))]
        systems[f"{name} + TPE"] = [step.pack for step in steps]
        kept[f"{name} + TPE"] = sum(step.verdict == "kept" for step in steps)
    systems["plain mean"], systems["the paper's rule"] = [pack], [replace(pack, fusion=PAPER_FUSION)]
    systems["fitted pack"] = [each.pack for each in fits]

    rows = [("System", f"TAR at FAR {FAR:g}, %", f"Range over {arguments.seeds} seeds", "Kept")]
    for name, packs in systems.items():
        tars = [frontal_profile_tar(each, table.take(~seen)) for each in packs]
        spread = f"{min(tars):.2f} to {max(tars):.2f}" if len(tars) > 1 else ""
        rows.append((name, f"{np.mean(tars):.2f}", spread, str(kept.get(name, ""))))
    print(*columns(rows), sep="\n")
    print("Weights:", *(":".join(f"{n.weight:g}" for n in each.pack.networks) for each in fits))
    print("Alphas:", *(f"{each.pack.fusion.alpha:g}" for each in fits))


if __name__ == "__main__":
    main()
