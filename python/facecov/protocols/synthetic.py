"""A synthetic protocol with planted effects, to try facecov without a model or a photo."""

import numpy as np

from facecov._util.arrays import Doubles, Floats, Texts
from facecov.faces.table import OK, FaceTable
from facecov.protocols.protocol import Protocol

_DIMENSIONS = 64
_FACES_PER_SUBJECT = 5
_NOISE = {"network_a": 0.78, "network_b": 0.9}  # its length, beside a signature of length 1
_YAW_NOISE = 0.9  # added at 90 degrees, growing with the square of the angle
_COVERED_NOISE = 0.3
_OUTDOOR_NOISE = 0.15
_FEMALE_LIKENESS = 0.05  # the mean score of two different women

PLANTED = (
    "Planted effects: yaw, a covered nose and mouth, and outdoor photos each raise FNMR; "
    "women resemble each other, which raises their FMR; network_b is weaker than network_a. "
    "The fusion lowers the scores of the hardest faces, and so their FMR. "
    "Roll, age, skin tone and a covered forehead have no effect."
)


def demo(subjects: int = 600, *, seed: int = 0, effects: bool = True) -> Protocol:
    """All pairs of made-up embeddings from two networks. Without `effects`, no covariate matters."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(subjects), _FACES_PER_SUBJECT)
    count = len(person)

    def draw(size: int, shares: dict[str, float]) -> Texts:
        return np.array(list(shares), object)[random.choice(len(shares), size, p=list(shares.values()))]

    yaw = np.clip(random.normal(0, 32, count), -90, 90).round(1)
    gender = draw(subjects, {"female": 0.5, "male": 0.5})[person]
    nose_mouth = draw(count, {"yes": 0.75, "no": 0.25})
    indoor = draw(count, {"yes": 0.55, "no": 0.45})
    covariates: dict[str, Texts | Doubles] = {
        "yaw": yaw,
        "roll": random.normal(0, 20, count).round(1),
        "gender": gender,
        "age": draw(subjects, {"20-34": 0.4, "35-49": 0.35, "50-64": 0.25})[person],
        "skin_tone": draw(subjects, {"lighter": 0.5, "darker": 0.5})[person],
        "nose_mouth_visible": nose_mouth,
        "forehead_visible": draw(count, {"yes": 0.6, "no": 0.4}),
        "indoor": indoor,
    }
    difficulty = effects * (
        _YAW_NOISE * (yaw / 90) ** 2
        + _COVERED_NOISE * (nose_mouth == "no")
        + _OUTDOOR_NOISE * (indoor == "no")
    )
    likeness = effects * _FEMALE_LIKENESS * (gender == "female")

    def directions(size: int) -> Doubles:
        return _unit(random.normal(size=(size, _DIMENSIONS)))

    def network(noise: float) -> Floats:
        # The likeness comes out of the identity's share, so that it moves impostor scores and no others.
        signal = 1 / (1 + (noise + difficulty) ** 2)
        shares = (likeness, signal - likeness, 1 - signal)
        parts = (directions(1), directions(subjects)[person], directions(count))
        vectors = np.sum(
            [np.sqrt(share)[:, None] * part for share, part in zip(shares, parts, strict=True)], axis=0
        )
        return _unit(vectors).astype(np.float32)

    names = [f"s{number:04d}" for number in person]
    faces = FaceTable.pending(
        [f"{name}/{row % _FACES_PER_SUBJECT + 1}" for row, name in enumerate(names)],
        names,
        statuses=np.full(count, OK, object),
        detection_scores=np.clip(0.97 - 0.3 * difficulty + random.normal(0, 0.03, count), 0, 1).astype(
            np.float32
        ),
        covariates=covariates,
        embeddings={name: network(noise) for name, noise in _NOISE.items()},
    )
    return Protocol("demo", faces, synthetic=True, notes=(PLANTED,) if effects else ())


def _unit(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
