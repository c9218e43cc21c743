"""Made-up people to fit on: as embeddings, and as photos with a network that can tell them apart."""

from dataclasses import replace

import numpy as np
from PIL import Image

from facecov.faces.table import OK, FaceTable
from facecov.models.card_io import load_card
from facecov.models.pack import Network, Pack
from support import graphs, portraits

DIMENSIONS = 128
NUISANCE_AXES = 6
BLEMISHES = 60  # too many for a TPE to remove


def pack_of(*names):
    networks = tuple(Network(replace(load_card("sface"), name=name)) for name in names)
    return Pack("made-up", load_card("yunet"), networks)


def population(pack, people=120, each=5, *, noise=1.3, nuisance=0.0, doubtful=0.0, seed=0, size=DIMENSIONS):
    """`noise` is one length, or one a network. `nuisance` adds more in a few axes, for TPE to remove.

    A share `doubtful` of the faces have low detection scores, and resemble others with the same blemish.
    """
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), each)
    poor = random.random(len(person)) < doubtful
    embeddings = {}
    for network, length in zip(pack.networks, np.broadcast_to(noise, len(pack.networks)), strict=True):
        vectors = random.normal(size=(people, size))[person] + length * random.normal(
            size=(len(person), size)
        )
        vectors[:, :NUISANCE_AXES] += nuisance * random.normal(size=(len(person), NUISANCE_AXES))
        vectors[poor] += (
            2 * random.normal(size=(BLEMISHES, size))[random.integers(BLEMISHES, size=poor.sum())]
        )
        embeddings[network.card.name] = (vectors / np.linalg.norm(vectors, axis=1)[:, None]).astype(
            np.float32
        )
    return FaceTable.pending(
        [f"{row}.jpg" for row in range(len(person))],
        [f"{seed}-{number}" for number in person],
        statuses=np.full(len(person), OK, object),
        detection_scores=(np.where(poor, 0.8, 0.9) + 0.05 * random.random(len(person))).astype(np.float32),
        embeddings=embeddings,
        signature=pack.signature(mirror=True),
    )


def write_album(folder, people=24, each=4):
    """One portrait, tinted: in blue by a pattern of each person's, in red by one of each photo's."""
    random = np.random.default_rng(0)
    portrait = np.array(Image.fromarray(portraits.collins()[20:220, 125:325]).resize((128, 128)), float)

    def pattern():
        half = random.normal(0, 14, (12, 6)).astype(np.float32)
        return np.array(Image.fromarray(np.hstack([half, half[:, ::-1]])).resize((128, 128)))

    for person in range(people):
        (folder / f"person {person}").mkdir(parents=True)
        own = pattern()
        for photo in range(each):
            tinted = portrait + np.dstack([pattern(), 0 * own, own])
            Image.fromarray(tinted.clip(0, 255).astype(np.uint8)).save(
                folder / f"person {person}/{photo}.png"
            )
    return folder


def write_blue_network(path, image="float[1,3,16,16]"):
    """Works on the album only with BGR in 0-255: it reads the first channel, and only its values above 90."""
    body = """
        a = Conv(x, first, floor)
        b = Relu(a)
        c = Conv<strides=[2,2]>(b, mix)
        y = Flatten(c)
    """
    first = np.tile(graphs.floats([1 / 4, 0, 0], (1, 3, 1, 1)), (16, 1, 2, 2))
    floor = graphs.floats(-np.linspace(90, 120, 16))
    return graphs.write(path, body, image=image, first=first, floor=floor, mix=(4, 16, 3, 3))
