"""CPU time to read each benchmark's format, generated at its real size and at ten times that.

python benchmarks/readers.py
"""

import pickle
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

from facecov import protocols

Read = Callable[[], object]


def write(path: Path, lines: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def lists(folder: Path, scale: int) -> Iterator[tuple[str, Read]]:
    """6,000 pairs, as in LFW."""
    pairs = [(f"P{n}", f"{'P' if same else 'Q'}{n}", same) for same in (1, 0) for n in range(3000 * scale)]
    styles = {
        "a b label": (f"{a}/{a}_0001.jpg {b}/{b}_0002.jpg {same}" for a, b, same in pairs),
        "two lines a pair": (f"{a}_1.jpg {same}\n{b}_2.jpg {same}" for a, b, same in pairs),
        "LFW's style": (f"{a} 1 2" if same else f"{a} 1 {b} 2" for a, b, same in pairs),
    }
    for name, lines in styles.items():
        yield name, partial(protocols.pairs, write(folder / "list.txt", lines))

    rows = (f"{a},{b},{same},{same / 3},{same / 7}" for a, b, same in pairs)
    table = write(folder / "scores.csv", ["subject_a,subject_b,same,old,new", *rows])
    columns = ["label=same", "score=old", "score=new"]
    yield "score table", partial(protocols.scores, table, columns=columns, folds=10)
    yield "two score files", partial(protocols.scores, [table, table], columns=columns)

    random = np.random.default_rng(0)
    images = [random.bytes(5000) for _ in range(2 * len(pairs))]
    with (folder / "set.bin").open("wb") as file:
        pickle.dump((images, [same for *_, same in pairs]), file)
    del images
    yield ".bin, 5 kB an image", partial(protocols.bin, folder / "set.bin")


def histogram(folder: Path, scale: int) -> Iterator[tuple[str, Read]]:
    files = {"genuine": write(folder / "true.txt", ["900"] * 3000 * scale)}
    files["impostor"] = write(folder / "false.txt", [str(1000 * scale)] * 1000)
    yield "histogram of 1,000,000 scores", partial(protocols.scores, **files, histogram=True)


def ijbc(folder: Path, scale: int) -> Iterator[tuple[str, Read]]:
    """The faces of the covariate protocol. Its match file is read as in the first release."""
    header = "SUBJECT_ID,FILENAME,FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT"
    faces = [f"{n // 40},img/{n}.jpg,{n % 99},20,80,90" for n in range(140_739 * scale)]
    for half, name in enumerate(("enroll", "verif")):
        rows = (f"{n},{faces[n]}" for n in range(half, len(faces), 2))
        write(folder / f"test2/{name}_templates.csv", [f"TEMPLATE_ID,{header}", *rows])
    write(folder / "test2/match.csv", ["0,1"])
    rows = (f"{face},{n},{n % 2},{n % 90}" for n, face in enumerate(faces))
    write(folder / "ijbc_metadata_with_age.csv", [f"{header},SIGHTING_ID,GENDER,YAW", *rows])
    yield "IJB-C's test2, without its matches", partial(protocols.ijb, folder)


@click.command()
def main() -> None:
    for formats in (lists, histogram, ijbc):
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                for name, read in formats(Path(folder), scale):
                    start = time.process_time()
                    read()
                    click.echo(f"{name} x{scale}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
