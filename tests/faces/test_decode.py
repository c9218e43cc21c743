import struct
import zlib
from io import BytesIO

import cv2
import numpy as np
import png
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps

from facecov import InputError
from facecov.errors import PhotoError
from facecov.faces.image import geometry
from facecov.faces.image.decode import read_photo
from facecov.faces.image.photo import render
from support.encoded import PICTURE, encode, error

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "PPM", "GIF", "JPEG2000"]


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("kind", FORMATS)
def test_content_decides_the_format_under_any_name(kind, tmp_path):
    path = tmp_path / "фото 照片 🙂.png"
    path.write_bytes(encode(PICTURE, kind))
    assert error(path) < 5
    assert error(str(path)) == error(path.read_bytes())


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_exif_orientation(kind, orientation):
    data = encode(PICTURE[::3, ::3], kind, exif=oriented(orientation))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(BytesIO(data))))
    photo = read_photo(data)
    np.testing.assert_array_equal(photo.pixels(), expected)
    whole = render([photo.source_for(np.eye(3))], (photo.width, photo.height))[0]
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_reduced_copy_serves_a_coarse_view_in_the_right_place(kind, orientation):
    large = cv2.resize(PICTURE, (3301, 2403), interpolation=cv2.INTER_CUBIC)
    photo = read_photo(encode(large, kind, exif=oriented(orientation)))
    view = geometry.View(photo.centre + 100 + 100j, 1 / 12, 20, 112).transform()
    source = photo.source_for(view)
    assert max(source[0].shape) == 826
    expected = render([(photo.pixels(), view)], (112, 112))
    assert np.abs(render([source], (112, 112)).astype(int) - expected).mean() < 1


def test_gray_palette_and_cmyk():
    image = Image.fromarray(PICTURE)
    gray = np.asarray(image.convert("L"))
    assert error(encode(gray, "PPM"), gray[..., None]) == 0
    assert error(encode(image.quantize(), "PNG")) < 4
    assert error(encode(image.convert("CMYK"), "JPEG", quality=95)) < 3


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_sixteen_bits_are_scaled_from_their_full_range(suffix):
    gray = PICTURE[..., 1]
    assert error(cv2.imencode(suffix, gray.astype(np.uint16) * 257)[1].tobytes(), gray[..., None]) == 0


def test_alpha_is_laid_over_white():
    alpha = np.broadcast_to(np.linspace(0, 255, 340).astype(np.uint8)[:, None], (300, 340, 1))
    rgba = np.dstack([PICTURE, alpha])
    expected = PICTURE * (alpha / 255) + 255 - alpha
    assert error(encode(rgba, "PNG"), expected) < 0.5
    assert error(rgba, expected) < 0.5


def test_an_embedded_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Swapping the names of two primaries makes a profile for BGR data.
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "BGR ".encode("utf-16-be"))
    assert error(encode(PICTURE[..., ::-1], "PNG", icc_profile=swapped)) < 0.5
    assert error(encode(PICTURE, "PNG", icc_profile=b"damaged")) == 0


@pytest.mark.parametrize("lenient_host", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_refused(kind, lenient_host, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient_host)
    data = encode(PICTURE, kind)
    with pytest.raises(PhotoError, match="cannot be decoded"):
        read_photo(data[: len(data) * 2 // 3])
    assert ImageFile.LOAD_TRUNCATED_IMAGES is lenient_host


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(encode(PICTURE, "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 10_001)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(PhotoError, match="20000 × 10001") as refusal:
        read_photo(data)
    assert refusal.value.code == "too-large"


def test_pillow_s_own_pixel_limit_neither_applies_nor_changes(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert error(encode(PICTURE, "TIFF")) == 0
    assert Image.MAX_IMAGE_PIXELS == 1000


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"%PDF-1.7", "not a JPEG"), (None, "No such file")]
)
def test_errors_name_the_file_and_the_cause(content, cause, tmp_path):
    path = tmp_path / "id.jpg"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(PhotoError, match=rf"id\.jpg: .*{cause}"):
        read_photo(path)


def test_arrays():
    assert error(np.asfortranarray(PICTURE[::-1])[::-1]) == 0
    assert error(PICTURE[..., 0], PICTURE[..., :1]) == 0
    with pytest.raises(InputError, match="must be uint8"):
        read_photo(PICTURE / 255)
    with pytest.raises(InputError, match="channels last"):
        read_photo(PICTURE.transpose(2, 0, 1))
    with pytest.raises(InputError, match="not list"):
        read_photo([1, 2])


def test_pngsuite_agrees_with_pypng(shared):
    files = sorted((shared / "data/images/pngsuite").glob("*.png"))
    assert files
    for file in files:
        width, height, rows, info = png.Reader(bytes=file.read_bytes()).asRGBA()
        rgba = np.array([list(row) for row in rows]).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
        expected = 255 * (rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:])
        assert np.abs(read_photo(file).pixels() - expected).max() < 1.6, file.name


def test_real_files_of_one_picture_agree(shared):
    images = shared / "data/images"
    for reference, others in [
        (
            "formats/hopper.png",
            ["formats/hopper.*", "formats/hopper_orientation*", "formats/made_progressive.jpg"],
        ),
        ("exif_orientation/Portrait_1.jpg", ["exif_orientation/*.jpg"]),
        ("formats/pil_sample_rgb.jpg", ["formats/pil_sample_cmyk.jpg"]),
    ]:
        expected = cv2.imread(str(images / reference))[..., ::-1]
        for file in (file for pattern in others for file in images.glob(pattern)):
            assert error(file, expected) < 10, file.name


def test_other_real_files(shared):
    formats = shared / "data/images/formats"
    photos = {file.name: read_photo(file) for file in formats.iterdir() if "LICENSE" not in file.name}
    assert photos["16bit.cropped.tif"].pixels().max() < 4
    assert (photos["transparent.webp"].pixels()[0, 0] == 255).all()
    sky, ground = photos["rot1mir0.avif"].pixels()[[5, -5]].mean(axis=1)
    assert sky[2] > ground[2] + 80
    assert photos["RGB_10__128x128.heif"].pixels().max() > 250
