"""From photos to embeddings, beside OpenCV, InsightFace and stock onnxruntime."""

from pathlib import Path

from facecov._util.threads import usable_cores
from facecov.models.card import ARCFACE_CROP
from side_by_side.environment import pipeline_python
from side_by_side.inputs import Inputs
from side_by_side.markdown import section, table, times
from side_by_side.race import Contender, Finish, median_cosine, race

_ROUNDS = 5
_GPU_PEER_PHOTOS = 500


def align(inputs: Inputs) -> None:
    faces, python = inputs.faces(inputs.sized(256)), pipeline_python(inputs.device)
    given = {"files": list(faces.paths), "landmarks": faces.landmarks.tolist()}
    section(
        "Aligning and normalising",
        f"{len(faces)} LFW faces, on one core. facecov normalises inside the network's graph, so its crops "
        'stay bytes. The rows "and normalise" add those nodes, run as a graph of their own. OpenCV\'s time '
        "leaves out fitting the transform. The pipeline also checks each face and picks a reduced copy.",
    )
    ours = [
        Contender(
            f"facecov {path}: align{' and normalise' if normalise else ''}",
            "",
            "ours.alignment",
            given | {"normalise": normalise, "batched": batched},
        )
        for path, batched in (("kernels", True), ("pipeline", False))
        for normalise in (False, True)
    ]
    peers = [
        Contender("InsightFace", "", "peers.insightface_alignment", given, python),
        Contender(
            "`warpAffine` + `blobFromImage`",
            "",
            "peers.opencv_alignment",
            given | {"template": ARCFACE_CROP.template},
            python,
        ),
    ]
    finishes = race([*ours, *peers], 6 * _ROUNDS, one_core=True)
    rivals = finishes[len(ours) :]
    table(
        ["", "ms a face", *(f"Speed against {rival.name}" for rival in rivals)],
        (
            [
                each.name,
                f"{1e3 * each.seconds / len(faces):.3f}",
                *(times(rival.seconds / each.seconds) for rival in rivals),
            ]
            for each in finishes
        ),
    )


def pipeline(inputs: Inputs) -> None:
    device, python = inputs.device, pipeline_python(inputs.device)
    files = inputs.photos(inputs.sized(320 if device == "cpu" else 7701))
    # The slow peers take the first of the photos only.
    few = files[: inputs.sized(64 if device == "cpu" else _GPU_PEER_PHOTOS)]
    section(
        f"The whole pipeline on {device}",
        f"From {len(files):,} LFW files to embeddings of the central face, by SFace without the mirror. "
        "facecov runs its whole cascade; the peers detect once. InsightFace has SCRFD at 640 pixels, and the "
        "others YuNet. The cosine to facecov's embedding shows that each does the same job.",
    )
    given = {"files": files, "policy": "center", "device": device}
    ours = [Contender("facecov", "auto", "ours.pipeline", given)]
    stock = {"embedder": inputs.loadable("sface"), "device": device}
    yunet = stock | {
        "files": files if device == "cpu" else few,
        "detector": inputs.loadable("yunet"),
        "template": ARCFACE_CROP.template,
    }
    scrfd = stock | {"files": few, "detector": inputs.weights("scrfd")}
    peers = [
        *_spread("InsightFace's loop", "peers.insightface", scrfd, python, most_loops=1),
        *_spread("InsightFace, a loop a core", "peers.insightface", scrfd, python)[-1:],
        *_spread("Stock onnxruntime", "peers.stock_onnxruntime", yunet, python),
    ]
    if device == "cpu":
        ours.append(Contender("facecov float", "float", "ours.pipeline", given | {"precision": "float"}))
        peers = [*_opencv(inputs, files), *peers]
    finishes = race([*ours, *peers], inputs.sized(_ROUNDS, 1))
    table(
        [
            "",
            "Best configuration",
            "Photos/s",
            "Median cosine",
            *(f"{each.name} against it" for each in ours),
        ],
        (
            [
                each.name,
                each.configuration,
                f"{_rate(each):,.1f}",
                f"{median_cosine(each.result, finishes[0].result):.3f}",
                *(times(_rate(own) / _rate(each)) for own in finishes[: len(ours)]),
            ]
            for each in finishes
        ),
    )


def detect(inputs: Inputs) -> None:
    count, rows = inputs.sized(128), []
    section(
        "Detection",
        f"{count} decoded photos with one large face, on one core. OpenCV looks once, at full size.",
    )
    for kind, files, policy in (
        ("LFW", inputs.photos(count), "center"),
        ("Portraits", inputs.portraits(count), "dominant"),
    ):
        contenders = [Contender("facecov", "", "ours.detection", {"files": files, "policy": policy})]
        given, python = {"files": files, "detector": inputs.weights("yunet")}, pipeline_python(inputs.device)
        contenders += [Contender("OpenCV", "", "peers.opencv_detection", given, python)]
        ours, peer = race(contenders, inputs.sized(_ROUNDS, 1), one_core=True)
        costs = (f"{1e3 * each.seconds / count:.2f}" for each in (ours, peer))
        rows.append(
            [
                f"{kind}, `--face {policy}`",
                *costs,
                times(peer.seconds / ours.seconds),
                f"{ours.result} and {peer.result}",
            ]
        )
    table(["Photos", "facecov, ms", "OpenCV, ms", "Speed of facecov", "Faces found"], rows)


def close_up(inputs: Inputs) -> None:
    files = inputs.close_ups(inputs.sized(4, 1))
    section("A face that fills 12 megapixels", f"From {len(files)} JPEG files to embeddings, on the CPU.")
    ours = Contender(
        "facecov", "auto", "ours.pipeline", {"files": files, "policy": "dominant", "device": "cpu"}
    )
    # Each of OpenCV's loops takes gigabytes at this size.
    finishes = race([ours, *_opencv(inputs, files, most_loops=2)], inputs.sized(3, 1))
    table(
        ["", "Best configuration", "ms a photo", "Faces found", "facecov against it"],
        (
            [
                each.name,
                each.configuration,
                f"{1e3 / _rate(each):,.0f}",
                sum(vector is not None for vector in each.result),
                times(each.seconds / finishes[0].seconds),
            ]
            for each in finishes
        ),
    )


def _opencv(inputs: Inputs, files: list, most_loops: int | None = None) -> list[Contender]:
    given = {"files": files, "detector": inputs.weights("yunet"), "embedder": inputs.loadable("sface")}
    return _spread("OpenCV", "peers.opencv", given, pipeline_python(inputs.device), most_loops)


def _spread(
    name: str, function: str, given: dict, python: Path, most_loops: int | None = None
) -> list[Contender]:
    """The two ways to use all cores: one loop whose networks take them all, or one loop on each."""
    cores = usable_cores()
    return [
        Contender(
            name,
            f"{loops} loop(s) × {cores // loops} thread(s)",
            function,
            given | {"loops": loops, "threads": cores // loops},
            python,
        )
        for loops in sorted({1, min(cores, most_loops or cores)})
    ]


def _rate(finish: Finish) -> float:
    return len(finish.result) / finish.seconds
