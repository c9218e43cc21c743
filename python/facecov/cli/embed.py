"""`facecov embed`: photos to a face table."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from facecov._util.files import check_writable
from facecov._util.text import printable
from facecov.cli import options
from facecov.cluster import connect
from facecov.errors import InputError, short_name
from facecov.faces.detection.policy import FaceRule, Policy
from facecov.faces.image.video import is_clip
from facecov.faces.table import FaceTable
from facecov.models.pack_io import load_pack

_SHOWN_FAILURES = 5


@click.command(
    epilog="""\b
Examples:
  facecov embed people --out faces.parquet
  facecov embed passport.jpg selfie.jpg --out holder.parquet"""
)
@click.argument(
    "sources", metavar="DATA...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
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
@click.option(
    "--fmr", type=float, help="A template's photos must match at this false match rate.  [default: 1e-4]"
)
@click.option("--threshold", type=float, help="They must reach this cosine instead.")
@options.model
@options.face(None)
@options.pipeline
@options.scheduler
def command(
    sources: tuple[Path, ...],
    out: Path,
    replace: bool,
    fmr: float | None,
    threshold: float | None,
    model: str,
    face: Policy | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Embed DATA: a folder with one subfolder for each person, a CSV or Parquet table, or one photo.

    A run that was stopped resumes, and a second run embeds only what changed. A photo that gives no
    face becomes a row with the reason. The face is the largest one; in a single photo, which is enrolled
    for facecov-verify, it is the dominant one. Stored faces stay, unless you give --replace.

    Several photos of one person, or a clip, are enrolled as one template.
    """
    from facecov.faces.pipeline.cluster import open_pipeline
    from facecov.faces.store.embedding import Mode, embed_table
    from facecov.faces.store.stored_table import reopened
    from facecov.faces.table_io import is_face_table
    from facecov.protocols.face_lists import open_faces
    from facecov.protocols.paths import is_photo
    from facecov.verifier.enrolment import check_destination

    data = sources[0]
    if len(sources) > 1 or is_clip(data) or (face == "only" and data.is_file() and is_photo(data.name)):
        if scheduler is not None:
            raise click.UsageError("a template is enrolled here, so it does not go with --scheduler")
        settings |= {"model": model, "face": face or "dominant", "fmr": fmr, "threshold": threshold}
        _enrol(sources, out, replace, **settings)
        return
    if fmr is not None or threshold is not None:
        raise click.UsageError("--fmr and --threshold are for a template: several photos, or a clip")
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


def _enrol(sources: Sequence[Path], out: Path, replace: bool, **settings: Any) -> None:
    from facecov.verifier import EnrolledFace, Verifier
    from facecov.verifier.enrolment import check_destination

    check_destination(out)
    check_writable(out.parent)
    face = Verifier(**settings).embed(sources)
    # The same command may be run again, but no other face is lost unasked.
    if out.exists() and not replace and EnrolledFace.load(out).to_bytes() != face.to_bytes():
        raise InputError(f"{out} holds another enrolment; --replace discards it")
    out.parent.mkdir(parents=True, exist_ok=True)
    face.save(out)
    click.echo(printable(f"{out}: one template of {', '.join(source.name for source in sources)}"))
