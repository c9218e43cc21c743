"""Whether thresholds that were set on half of the people hold on the other half.

python benchmarks/threshold_transfer.py LFW_DIR --faces lfw.parquet
"""

import argparse
from pathlib import Path

import numpy as np

import facecov
from facecov.faces.detection.policy import FaceRule
from facecov.fitting import calibrate
from facecov.fitting.data import embedded
from facecov.fitting.people import People
from facecov.models.pack_io import load_pack
from facecov.protocols import Protocol, open_faces

FMRS = (1e-3, 1e-4, 1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of people, or a face table")
    parser.add_argument("--faces", type=Path, help="a face table to reuse or to write")
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()

    pack, rule = load_pack("default"), FaceRule("center", assume_face=True)
    table = embedded(pack, open_faces(arguments.data), rule, arguments.faces, mirror=True)
    ratios = []
    for seed in range(arguments.splits):
        seen, unseen = People.of(table).divide(0.5, np.random.default_rng(seed))
        thresholds = calibrate(pack, table, arguments.data.name, seen).calibration.thresholds
        others = Protocol("other half", table.take(unseen.rows))
        for fmr in FMRS:
            found = facecov.evaluate(others, threshold=thresholds[fmr], intervals=False, default_slices=False)
            ratios.append(found.overall.at_threshold.fmr / fmr)
    for fmr, column in zip(FMRS, np.reshape(ratios, (-1, len(FMRS))).T, strict=True):
        print(
            f"FMR {fmr:g}: measured over nominal, median {np.median(column):.2f}, "
            f"from {column.min():.2f} to {column.max():.2f}"
        )


if __name__ == "__main__":
    main()
