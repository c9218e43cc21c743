import numpy as np
import pytest

from support import portraits, scenes


@pytest.fixture(scope="package")
def photos(tmp_path_factory, default_weights):
    """A folder with two photos of one person, one of another, and some that cannot be compared."""
    folder = tmp_path_factory.mktemp("photos")
    collins, hopper = portraits.collins(), portraits.hopper()
    pictures = {
        "id.jpg": hopper,
        "selfie é 照.jpg": scenes.rolled(scenes.scaled(hopper[:, ::-1], 0.5), 12),
        "other.jpg": collins,
        "wall.jpg": np.full((64, 64, 3), 200, np.uint8),
        "two.jpg": np.hstack([collins[:300], scenes.scaled(hopper, 0.5)]),
    }
    for name, pixels in pictures.items():
        (folder / name).write_bytes(scenes.jpeg(pixels))
    (folder / "cut.jpg").write_bytes((folder / "id.jpg").read_bytes()[:-2000])
    return folder
