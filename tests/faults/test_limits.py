"""Beyond each limit of docs/limits.md a command refuses, within a cap on memory and processor time."""

import json
import os
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from facecov import Verifier
from facecov.protocols.face_lists import MAX_FACES
from support import confinement, portraits
from support.commands import run

pytestmark = pytest.mark.skipif(not confinement.SUPPORTED, reason="needs Linux on x86-64 or aarch64")


def run_capped(*arguments, **keywords):
    def cap():
        confinement.memory_capped_at(1 << 30)()
        confinement.cpu_capped_at(20)()
        # Each thread's stack and buffers count towards the cap.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    return run("facecov", *arguments, preexec_fn=cap, **keywords)


def png_header(width, height):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(b""))


def test_huge_and_thin_photos_are_refused_unread_and_the_next_pair_is_answered(data, tmp_path):
    sizes = [(15_000, 15_000), (1, 100_000_000), (100_000_000, 1), (65_536, 1), (1, 1)]
    files = [tmp_path / f"{width}x{height}.png" for width, height in sizes]
    for file, size in zip(files, sizes, strict=True):
        file.write_bytes(png_header(*size))
    with files[-1].open("ab") as sparse:
        sparse.truncate(3 << 30)
    Image.new("L", (1, 65_535)).save(longest := tmp_path / "longest.png")
    lines = "".join(f"a.png,{file}\n" for file in [*files, longest, "b.png"])
    done = run_capped(
        "verify",
        "--pairs",
        "-",
        "--model",
        "small",
        "--threshold",
        0,
        "--device",
        "cpu",
        input=lines,
        cwd=data,
    )
    reasons = [json.loads(line)["reason"] for line in done.stdout.splitlines()]
    assert reasons == ["too-large"] * len(files) + ["no-face", None], done.stderr


def test_a_crowd_has_no_dominant_face(data):
    face = np.array(Image.fromarray(portraits.hopper()[60:380, 130:400]).resize((108, 128)))
    result = Verifier(model=data / "small", threshold=0).verify(data / "a.png", np.tile(face, (6, 10, 1)))
    assert result.decision == "cannot-compare"
    assert "several faces" in result.message


@pytest.mark.parametrize(
    ("kind", "by", "message"),
    [
        ("table", "id", "id has 20,000 different values; the limit for slices is 500"),
        ("table", "site,camera", "slices; the limit is 500"),
        ("scores", "id", "id has over 10,000 different values; the limit for slices is 500"),
    ],
)
def test_too_many_slices_are_refused_before_any_photo_is_read(tmp_path, kind, by, message):
    header = "path,subject" if kind == "table" else "score,label"
    rows = (f"{row},{row % 2},n{row},s{row % 31},c{row % 37}\n" for row in range(20_000))
    (tmp_path / "rows.csv").write_text(f"{header},id,site,camera\n" + "".join(rows))
    done = run_capped("eval", kind, tmp_path / "rows.csv", "--by", by)
    assert done.returncode == 2
    assert message in done.stderr


def test_too_many_rows_are_refused_from_the_count_in_the_footer(tmp_path):
    part = pa.table(dict.fromkeys(("path", "subject"), pa.nulls(MAX_FACES // 10 + 1)))
    pq.write_table(pa.concat_tables([part] * 10), tmp_path / "rows.parquet")
    done = run_capped("eval", "table", tmp_path / "rows.parquet")
    assert done.returncode == 2
    assert f"{MAX_FACES:,}" in done.stderr
