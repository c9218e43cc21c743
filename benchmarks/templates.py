"""False match rates of templates and streams, on people whom the thresholds have not seen.

python benchmarks/templates.py lfw.parquet
python benchmarks/templates.py cfp.parquet --calibrate-on lfw.parquet

The tables come from `facecov embed`. With one, each half of its people is tested on the other half's
thresholds. Photos with "profile" in their path are only ever probes.

No public set has enough clips for an FMR of 1e-4. A stream here is a person's photos, shuffled and
repeated, which differ far more than a clip's frames and so give a stranger more chances.
"""

import argparse
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import facecov
from facecov.faces.detection.policy import FaceRule
from facecov.faces.table import RESULTANT_LENGTH, FaceTable, rows_by_subject
from facecov.fitting import calibrate
from facecov.fitting.people import People
from facecov.scoring.pooling import corrected_for_pooling
from facecov.scoring.scorer import Scorer
from facecov.verifier.comparison import Comparer
from facecov.verifier.session import EARLY_MARGIN, SAMPLES_TO_MATCH_EARLY
from facecov.verifier.template import pooled, template_of
from facecov.verifier.track import Track

FMRS = (1e-3, 1e-4)
SIZES = (1, 2, 3, 5, 10)
LENGTHS = (3, 10, 100)  # in embedded frames
DRAWS = 1000


def scores(comparer, a, b):
    """Cosines and corrected scores of each row of `a` against each of `b`, and which are of one person."""
    both = FaceTable.concatenate([a, b])
    tile = Scorer.for_pack(comparer.pack, both).score_tile(range(len(a)), range(len(a), len(both)))
    cosines = tile[-1].reshape(len(a), len(b))
    lengths = np.nan_to_num(both.measured.get(RESULTANT_LENGTH, np.ones(len(both))), nan=1)
    product = np.outer(lengths[: len(a)], lengths[len(a) :])
    people = np.unique(both.subjects, return_inverse=True)[1]
    genuine = people[: len(a), None] == people[len(a) :]
    return cosines, corrected_for_pooling(cosines, product, comparer.impostor_mean), genuine


def looks(comparer, frames):
    """The templates at which a session may match early, and the one of its last look."""
    track, early = Track(SimpleNamespace(detector=None), FaceRule(), comparer), []
    for frame in frames:
        track.add_sample(frame)
        if track.complete:
            break
        if len(track.samples) >= SAMPLES_TO_MATCH_EARLY:
            early.append(track.template)
    return early, track.template


def measure(pack, table, counts, rng) -> None:
    thresholds = [pack.threshold(table.signature, fmr) for fmr in FMRS]
    comparer = Comparer(pack, table.signature, thresholds[-1], FMRS[-1], "cpu")
    in_profile = np.array(["profile" in path for path in table.paths])
    photos, profiles = table.take(~in_profile), table.take(in_profile)
    rows = [photos.take(slice(at, at + 1)) for at in range(len(photos))]
    albums = [[rows[at] for at in group] for group in rows_by_subject(photos).values()]

    def draw(size, count):
        enough = [album for album in albums if len(album) >= size]
        chosen = [enough[at % len(enough)] for at in rng.permutation(max(count, len(enough)))[:count]]
        return [[album[at] for at in rng.permutation(len(album))[:size]] for album in chosen]

    def count(name, matches):
        counts[name] += np.array([np.sum(matches), np.size(matches)])

    for size in SIZES:
        sets = draw(size, DRAWS)
        templates = FaceTable.concatenate([pooled(each) for each in sets])
        for kind, others in {"photo": photos, "template": templates}.items():
            cosines, corrected, genuine = scores(comparer, templates, others)
            for fmr, threshold in zip(FMRS, thresholds, strict=True):
                count((f"{size} against a {kind}", fmr), corrected[~genuine] >= threshold)
                count((f"{size} against a {kind}, uncorrected", fmr), cosines[~genuine] >= threshold)
        if len(profiles):
            _, corrected, genuine = scores(comparer, templates, profiles)
            count((f"{size} against a profile, matched", None), corrected[genuine] >= comparer.threshold)
        for own, [stranger] in zip(sets[: 200 if size > 1 else 0], draw(1, 200), strict=False):
            mixed = {"one person": own, "a stranger in it": [*own[1:], stranger]}
            for kind, faces in mixed.items() if stranger.subjects[0] != own[0].subjects[0] else ():
                accepted = False
                with suppress(facecov.PhotoError):
                    accepted = bool(template_of(faces, [""] * size, comparer))
                count((f"{size} of {kind}, refused", None), not accepted)

    for length in LENGTHS:
        for album in draw(5, DRAWS // 5):
            early, last = looks(comparer, [album[at] for at in rng.integers(len(album), size=length)])
            _, corrected, genuine = scores(comparer, FaceTable.concatenate([*early, last]), photos)
            strangers = corrected[:, ~genuine[0]]
            for fmr, threshold in zip(FMRS, thresholds, strict=True):
                raised = threshold + comparer.margin(threshold, EARLY_MARGIN)
                matches = (strangers[:-1] >= raised).any(axis=0) | (strangers[-1] >= threshold)
                count((f"stream of {length} against a photo", fmr), matches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faces", type=Path)
    parser.add_argument("--calibrate-on", type=Path)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()

    pack, table = facecov.load_pack(arguments.model), facecov.read_table(arguments.faces)
    rng, counts = np.random.default_rng(0), defaultdict(lambda: np.zeros(2, int))
    if arguments.calibrate_on:
        splits = [(facecov.read_table(arguments.calibrate_on), table.take(table.acquired))]
    else:
        halves = [table.take(people.rows) for people in People.of(table).divide(0.5, rng)]
        splits = [halves, halves[::-1]]
    for seen, unseen in splits:
        measure(pack.with_calibration(calibrate(pack, seen, "faces").calibration), unseen, counts, rng)
    for (name, fmr), (hits, pairs) in counts.items():
        rate = f"{hits / pairs / fmr:.2f} times {fmr:g}" if fmr else f"{hits / pairs:.1%}"
        print(f"{name}: {rate} ({hits:,} of {pairs:,})")


if __name__ == "__main__":
    main()
