"""`facecov embed`: photos to a face table."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np

from facecov._util.text import printable
from facecov.cli import options
from facecov.cluster import connect
from facecov.errors import short_name
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack

_SHOWN_FAILURES = 5


@click.command(epilog="Example: facecov embed people --out faces.parquet")
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The face table to write, or to bring up to date. Only you can read it.",
)
@click.option(
    "--replace",
    is_flag=True,
    help="Leave exactly this run's rows in --out, and discard any other embedding that it holds.",
)
@options.model
@options.face(None)
@options.pipeline
@options.scheduler
def command(
    data: Path,
    out: Path,
    replace: bool,
    model: str,
    face: Policy | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Embed DATA: a folder with one subfolder for each person, a CSV or Parquet table, or one photo.

    A run that was stopped resumes, and a second run embeds only what changed. A photo that gives no
    face becomes a row with the reason. The face is the largest one; in a single photo, which is enrolled
    for facecov-verify, it is the dominant one. Stored faces stay, unless you give --replace.
    """
    from facecov.faces.pipeline.cluster import open_pipeline
    from facecov.faces.store.embedding import Mode, embed_table
    from facecov.faces.store.stored_table import reopened
    from facecov.faces.table_io import is_face_table
    from facecov.protocols.face_lists import open_faces
    from facecov.protocols.paths import is_photo
    from facecov.verifier.enrolment import check_destination

    enrolling = data.is_file() and is_photo(data.name)
    rule = FaceRule(face or ("dominant" if enrolling else "largest"))
    mode: Mode = "update"
    if enrolling:
        check_destination(out)
        faces = FaceTable.pending([data.name], [data.stem], root=data.parent)
    elif is_face_table(data):
        faces = reopened(data, rule, choose_again=face is not None)
        if face is not None and out.exists() and out.samefile(data):
            mode = "rechoose"
    else:
        faces = open_faces(data)
    pack = load_pack(model)
    with connect(scheduler) as cluster:
        pipeline = open_pipeline(pack, cluster, **settings)
        table = embed_table(pipeline, faces, rule, out, mode="replace" if replace else mode)

    failed = np.flatnonzero(~table.acquired)
    for row in failed[:_SHOWN_FAILURES]:
        click.echo(printable(f"{short_name(table.paths[row])}: {table.messages[row]}"), err=True)
    causes = ", ".join(f"{count:,} {code}" for code, count in Counter(table.statuses[failed]).most_common())
    summary = f"{out}: {len(table) - len(failed):,} of {len(table):,} faces embedded"
    click.echo(printable(f"{summary} ({causes})" if causes else summary))
