"""Clips against frames of the same and of other people, a change of person, and the cost of a 720p stream.

python benchmarks/clips.py CLIPS_DIR

CLIPS_DIR holds seven of Intel's sample videos, with the names in PEOPLE.
"""

import argparse
import resource
import tempfile
import time
from itertools import cycle, islice, permutations
from pathlib import Path

import cv2
import numpy as np

import facecov

# Model-labelled, by clothing.
PEOPLE = {"book": 0, "learn": 0, "eat": 1, "night": 1, "again": 2, "no": 2, "bird": 3}


def decide(verifier, face, frames):
    """The decision, and how many frames it took."""
    session, taken = verifier.session(face), 0
    for frame in frames:
        taken += 1
        if session.add(frame).result is not None:
            break
    return session.finish(), taken


def accuracy(verifier, clips) -> None:
    faces = {name: verifier.embed(frames[len(frames) // 2]) for name, frames in clips.items()}
    outcomes = {True: [], False: []}
    for a, b in permutations(clips, 2):
        outcomes[PEOPLE[a] == PEOPLE[b]].append(decide(verifier, faces[a], clips[b]))
    for genuine, found in outcomes.items():
        scores, taken = [each.score for each, _ in found if each.score is not None], [n for _, n in found]
        print(
            f"{'Partners' if genuine else 'Others'}: {sum(bool(each) for each, _ in found)} of {len(found)} "
            f"match, {len(found) - len(scores)} not compared; scores {min(scores):.2f} to {max(scores):.2f}; "
            f"{min(taken)} to {max(taken)} frames"
        )


def changes(verifier, clips) -> None:
    """Five frames of one person, too few to decide on, and then another."""
    faces = {name: verifier.embed(clips[name][-1]) for name in ("book", "eat", "again", "bird")}
    pairs, stale, found = list(permutations(faces, 2)), 0, 0
    for a, b in pairs:
        session = verifier.session(faces[a])
        stale += any([session.add(frame) for frame in clips[a][:15] + clips[b][:15]][15:])
        found += bool(decide(verifier, faces[b], clips[a][:5] + clips[b])[0])
    print(f"{len(pairs)} changes of person: {stale} keep the first one's match; {found} match the second")


def speed(verifier, clips) -> None:
    def in_720p(frame):
        return cv2.copyMakeBorder(frame, 120, 120, 320, 320, cv2.BORDER_REPLICATE)

    face = verifier.embed(clips["learn"][0])
    there_and_back = clips["book"] + clips["book"][::-1]
    streams = {
        "a face": [in_720p(frame) for frame in there_and_back],
        "a new person every second": [in_720p(frame) for name in clips for frame in clips[name][:30]],
        "no face": [cv2.resize(frame[:, 400:], (1280, 720)) for frame in there_and_back],
    }
    for name, frames in streams.items():
        with tempfile.TemporaryDirectory() as folder:
            writer = cv2.VideoWriter(f"{folder}/clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (1280, 720))
            for frame in islice(cycle(frames), 300):
                writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            writer.release()
            session, start, costs = verifier.session(face), cpu_time(), []
            for frame in facecov.Video(f"{folder}/clip.mp4"):
                before = time.process_time()
                session.add(frame)
                costs.append(1000 * (time.process_time() - before))
        total = 1000 * (cpu_time() - start) / len(costs)
        print(
            f"720p, {name}: {total:.1f} ms of CPU a frame with decoding, {1000 / total:.0f} frames a second; "
            f"the session's part {np.mean(costs):.1f} ms, 99th percentile {np.percentile(costs, 99):.0f} ms"
        )


def cpu_time() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, changes, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()

    cv2.setNumThreads(1)
    verifier = facecov.Verifier(device="cpu", threads=1)
    clips = {name: list(facecov.Video(arguments.clips / f"{name}.mkv")) for name in PEOPLE}
    for name in [arguments.only] if arguments.only else parts:
        parts[name](verifier, clips)


if __name__ == "__main__":
    main()
