"""Regenerate a shipped pack's thresholds, with and without mirror features, from all pairs of LFW.

python benchmarks/calibrate_default.py LFW_DIR --faces lfw.parquet
"""

import argparse
from pathlib import Path

from facecov._util.text import columns
from facecov.faces.detection.policy import FaceRule
from facecov.faces.pipeline import Pipeline
from facecov.faces.store.embedding import embed_table
from facecov.fitting import calibrate
from facecov.models.pack_io import load_pack, save_calibrations
from facecov.protocols import open_faces

PACKS = Path(__file__).parents[1] / "models/packs"
RULE = FaceRule("center", assume_face=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lfw", type=Path, help="a folder with one subfolder for each person")
    parser.add_argument("--faces", type=Path, help="a face table with mirror features, to reuse or to write")
    parser.add_argument("--model", default="default", help="the pack")
    parser.add_argument("--out", type=Path, help="its TOML file; by default the shipped one")
    arguments = parser.parse_args()

    pack, out = load_pack(arguments.model), arguments.out or PACKS / f"{arguments.model}.toml"
    mirrored = embed_table(Pipeline(pack), open_faces(arguments.lfw), RULE, arguments.faces)
    mirrored = mirrored.take(mirrored.acquired)
    # The landmarks are known, so nothing is detected.
    plain = Pipeline(pack, mirror=False).embed(mirrored, RULE)
    both = [calibrate(pack, table, f"all pairs of {len(table):,} LFW photos") for table in (mirrored, plain)]
    save_calibrations(out, [found.calibration for found in both])

    rows = [("FMR", "Threshold", "TAR", "Without mirror", "TAR")]
    for fmr in both[0].points:
        points = [found.points[fmr] for found in both]
        rows.append((f"{fmr:g}", *(cell for p in points for cell in (f"{p.threshold:.4f}", f"{p.tar:.2%}"))))
    print(*columns(rows), sep="\n")
    kept = both[0].calibration
    print(f"{kept.impostor_pairs:,} impostor pairs of {kept.subjects:,} people: wrote {out}")


if __name__ == "__main__":
    main()
