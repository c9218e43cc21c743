"""facecov-verify"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import click

from facecov.cli import ERROR, options
from facecov.errors import short_name
from facecov.faces.detection.policy import Policy
from facecov.faces.image.video import SECONDS, Video
from facecov.report.plot_file import check_plot
from facecov.runtime.session import device_for_one_pair
from facecov.verifier import Verification, Verifier
from facecov.verifier.inputs import Photo, within_seconds

_STATUS = {"match": 0, "no-match": 1, "cannot-compare": ERROR}


@click.command(
    epilog="""\b
Examples:
  facecov-verify passport.jpg selfie.jpg
  facecov-verify passport.jpg selfie.jpg --fmr 1e-5 --json
  facecov-verify holder.parquet camera:0 --seconds 10
  facecov-verify --pairs pairs.csv > answers.jsonl"""
)
@click.argument("photos", nargs=-1, metavar="A B")
@click.option(
    "--pairs",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Answer each line, A,B or JSON, of this file, or of - for standard input, with a line of JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the faces and the score to this PNG, SVG or PDF file.",
)
@click.option(
    "--fmr", type=float, help="Use the pack's threshold for this false match rate.  [default: 1e-4]"
)
@click.option("--threshold", type=float, help="Use this cosine as the threshold instead.")
@options.face("dominant")
@click.option(
    "--face-b", type=click.Choice(get_args(Policy)), help="Which face to take in B, if not as in A."
)
@click.option("--live", is_flag=True, help="B must also pass a passive liveness check.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600, min_open=True),
    default=SECONDS,
    show_default=True,
    help="How much of A or B to read at most, where it is a clip or a camera.",
)
@options.model
@options.pipeline
@click.pass_context
def command(
    ctx: click.Context,
    /,
    photos: tuple[str, ...],
    pairs: str | None,
    as_json: bool,
    plot: Path | None,
    seconds: float,
    face: Policy,
    face_b: Policy | None,
    **settings: Any,
) -> None:
    """Say whether two photos show the same person. Either may be an enrolled face, a clip or camera:N.

    The exit status is 0 for a match, 1 for no match, and 2 for anything else.
    """
    if len(photos) != (2 if pairs is None else 0):
        raise click.UsageError("give two photos, or --pairs")
    if plot is not None and pairs is not None:
        raise click.UsageError("--plot draws one pair, so it does not go with --pairs")
    if plot is not None:
        check_plot(plot)
    if pairs is None:
        settings["device"] = device_for_one_pair(settings["device"])
    verifier = Verifier(face=(face, face_b or face), **settings)
    if pairs is not None:
        ctx.exit(_answer_lines(verifier, pairs, seconds))

    result = verifier.verify(*(_source(name, seconds) for name in photos))
    if plot is not None:
        from facecov.report.pair_plot import plot_pair

        plot_pair(result, verifier.pack, plot)
    click.echo(
        json.dumps(result.to_json())
        if as_json
        else click.format_filename("\n".join([_in_words(result), *_notes(result)]))
    )
    ctx.exit(_STATUS[result.decision])


def _source(name: str, seconds: float) -> Photo:
    if camera := re.fullmatch(r"camera:([0-9]{1,9})", name):
        return Video(int(camera[1]), seconds)
    return within_seconds(name, seconds)


def _answer_lines(verifier: Verifier, file: str, seconds: float) -> int:
    from facecov.verifier.pair_lines import BAD_LINE, verify_lines

    status = 0
    for answer in verify_lines(verifier, file, seconds):
        click.echo(json.dumps(answer))
        if answer["reason"] == BAD_LINE:
            click.echo(f"Error: {answer['message']}", err=True)
            status = ERROR
    return status


def _notes(result: Verification) -> Iterator[str]:
    for face, place in zip(result.faces, "AB", strict=True):
        name = short_name(face.path or place)
        if face.boxes:
            boxes = "; ".join(", ".join(str(round(value)) for value in box) for box in face.boxes)
            yield f"note: {name} has faces at x, y, width, height: {boxes}"
        elif face.other_faces:
            yield f"note: {name} shows {face.other_faces} other face{'s' if face.other_faces > 1 else ''}"
    if result.same_picture:
        yield "note: both faces come from the same picture"


def _in_words(result: Verification) -> str:
    if result.score is None:
        return f"cannot compare: {result.message}"
    meaning = "your own" if result.fmr is None else f"for a false match rate of {result.fmr:g}"
    return (
        f"{'match' if result else 'no match'}: score {result.score:.3f}, "
        f"threshold {result.threshold:.3f} ({meaning}), on {result.device} in {result.precision}"
    ) + "".join(
        f"\n{face.path or 'a photo'}: {' '.join(face.advice)}" for face in result.faces if face.advice
    )
