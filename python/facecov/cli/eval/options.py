"""The options that the subcommands of `facecov-eval` share.

Each is passed by its name to `facecov.audit`, which hands those that it lacks to `facecov.evaluate`.
"""

from pathlib import Path

import click

from facecov.cli import options
from facecov.evaluation.stress.sample import DEFAULT_PAIRS, MOST_PAIRS

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)

report_options = options.together(
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Write the report's files to this folder.",
    ),
    click.option("--title", metavar="TEXT", help="The report's heading."),
    click.option(
        "--by",
        multiple=True,
        metavar="A[,B]",
        help="Slice by a column, or by a crossing of columns. Repeats.",
    ),
    click.option(
        "--across",
        metavar="COLUMN",
        help="Compare only pairs that differ in this column, such as ID photo against selfie.",
    ),
    click.option(
        "--default-slices/--no-default-slices",
        default=True,
        help="Without them only --by is tested, and a finding needs less data.  [default: on]",
    ),
    click.option(
        "--labels",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        help="Covariates by path or by subject: a CSV, or a folder with one list for each value. Repeats.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        help="Your own name for a column of the input or of --labels: label, score, subject_a, subject_b, "
        "a, b, fold, subject or path. Repeats; several score=NAME are several systems.",
    ),
    click.option(
        "--fmr",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help="Set the common threshold to give this false match rate.  [default: 1e-3]",
    ),
    click.option(
        "--threshold",
        type=float,
        multiple=True,
        help="The common threshold, instead of --fmr. Repeat it to give each compared system its own.",
    ),
    click.option(
        "--require",
        multiple=True,
        metavar="LIMIT",
        help="A gate, such as 'fnmr<=0.01', 'fmr_ratio[gender]<=3', 'fmr_max_over_min<=10' or "
        "'fnmr_loss<=1%', at --threshold or else at the pack's threshold for --fmr (1e-4). "
        "Exits 0 for pass, 1 for fail, 3 for inconclusive. Repeats.",
    ),
)

_face_options = options.together(
    click.option(
        "--embeddings",
        multiple=True,
        type=FILE,
        help="A .npy file with one row for each face; no photo is then read. Repeats.",
    ),
    click.option(
        "--fuse/--no-fuse",
        default=True,
        help="Fuse repeated --embeddings, or compare each with the first.  [default: fuse]",
    ),
    click.option(
        "--list-faces", is_flag=True, help="Print the faces, in the order of --embeddings, and stop."
    ),
    click.option(
        "--show-faces", is_flag=True, help="Put the worst pairs in report.html, with names and faces."
    ),
    click.option(
        "--label-errors",
        type=_NEW_FILE,
        metavar="F.csv",
        help="List photos that are probably under the wrong name, people under two names, and duplicates.",
    ),
    click.option(
        "--scores",
        type=_NEW_FILE,
        metavar="F.parquet",
        help="Write every pair's scores, with names and paths.",
    ),
    click.option("--sensitivity", is_flag=True, help="Add the table of TAR over the fusion's thr and alpha."),
)

# The demo has no photos, but a script may give every command the same device and models.
demo_options = options.together(_face_options, options.pipeline, options.scheduler)

photo_options = options.together(
    _face_options,
    options.faces,
    click.option(
        "--stress",
        is_flag=True,
        help="Measure errors under graded roll, blur, exposure and more. Takes minutes.",
    ),
    click.option(
        "--stress-pairs",
        type=click.IntRange(1, MOST_PAIRS),
        help=f"How many genuine pairs --stress samples.  [default: {DEFAULT_PAIRS}]",
    ),
    click.option(
        "--model",
        multiple=True,
        metavar="NAME_OR_DIR",
        help="The pack. Repeat it to compare packs.  [default: a face table's own embeddings, or default]",
    ),
    options.face(None),
    options.pipeline,
    options.scheduler,
)
