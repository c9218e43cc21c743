"""HEIC goes only to a safe libheif, and nothing else needs one."""

import sys
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from facecov.errors import PhotoError
from facecov.faces.image.decode import read_photo
from support.encoded import PICTURE, encode, error


def heic(pixels, **options):
    stream = BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(
        stream, enc_params={"preset": "ultrafast"}, **options
    )
    return stream.getvalue()


@pytest.fixture
def selfie(tmp_path, monkeypatch):
    """HEIC under another name, beside the decoder that an upgrade leaves behind."""

    def discontinued(*arguments):
        pytest.fail("the photo reached pi-heif")

    monkeypatch.setitem(sys.modules, "pi_heif", SimpleNamespace(HeifImageFile=discontinued))
    (tmp_path / "selfie.jpg").write_bytes(heic(PICTURE))
    return tmp_path / "selfie.jpg"


def test_heic_is_read_by_default(selfie):
    assert error(selfie) < 5


@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_heic_is_turned_once(orientation):
    plain = Image.fromarray(PICTURE)
    plain.getexif()[0x0112] = orientation
    data = heic(PICTURE, exif=plain.getexif().tobytes())
    assert error(data, np.asarray(ImageOps.exif_transpose(plain))) < 5


def test_heic_is_refused_without_its_package(selfie, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PhotoError, match=r"selfie.jpg: HEIC .*not installed.*pip install") as raised:
        read_photo(selfie)
    assert raised.value.code == "unreadable"


@pytest.mark.parametrize("version", ["1.23.0", "1.23.3", "1.9.9"])
def test_an_unsafe_libheif_never_sees_the_file(selfie, monkeypatch, version):
    monkeypatch.setattr(pillow_heif, "libheif_version", lambda: version)
    monkeypatch.setattr(pillow_heif, "HeifImageFile", sys.modules["pi_heif"].HeifImageFile)
    with pytest.raises(PhotoError, match=f"libheif {version} is unsafe"):
        read_photo(selfie)


def test_other_formats_work_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert max(error(encode(PICTURE, kind)) for kind in ("JPEG", "AVIF")) < 5
