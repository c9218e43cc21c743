"""Files that a decoder accepts and gets wrong, or refuses without need."""

import struct
from io import BytesIO

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from facecov.errors import PhotoError
from facecov.faces.image.decode import read_photo
from support.encoded import PICTURE, encode, error

GRAY = PICTURE[..., 1]


def tiff(pixels, **options):
    stream = BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_scan_whose_zero_is_white_is_no_negative(compression):
    levels = (255 - GRAY).astype(np.uint16) * 257
    assert error(tiff(levels, photometric="miniswhite", compression=compression), GRAY[..., None]) == 0


def test_gray_with_premultiplied_alpha():
    halved = np.dstack([GRAY // 2, np.full_like(GRAY, 128)])
    data = tiff(halved, photometric="minisblack", extrasamples=["assocalpha"])
    try:
        Image.open(BytesIO(data))
    except OSError:
        pytest.skip("this Pillow refuses the layout")
    assert error(data, halved[..., :1] + 127.0) < 1


def test_signed_bytes_are_refused():
    with pytest.raises(PhotoError, match="signed"):
        read_photo(tiff((GRAY - 128).view(np.int8)))


def test_colour_planes_are_read_right_or_refused():
    planes, layout = PICTURE.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}
    deep = planes.astype(np.uint16) * 257
    assert error(tiff(planes, **layout)) == error(tiff(deep, compression="zlib", **layout)) == 0
    with pytest.raises(PhotoError, match="save it with compression"):
        read_photo(tiff(deep, **layout))


def test_a_raw_file_s_preview_does_not_stand_in_for_the_photo():
    with tifffile.TiffWriter(stream := BytesIO()) as writer:
        writer.write(PICTURE[::3, ::3], subfiletype=tifffile.FILETYPE.REDUCEDIMAGE, subifds=1)
        writer.write(PICTURE)
    with pytest.raises(PhotoError, match="only a preview"):
        read_photo(stream.getvalue())
    assert error(tiff(PICTURE, subfiletype=tifffile.FILETYPE.PAGE)) == 0


def test_a_large_lossless_jpeg_is_read_whole():
    def segment(marker, content):
        return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content

    # Its one Huffman code says "as predicted", and the first prediction is middle gray.
    width, height = 3200, 16
    frame = segment(0xC3, struct.pack(">BHHB3B", 8, height, width, 1, 1, 0x11, 0))
    codes = segment(0xC4, b"\0\1" + bytes(16))
    scan = segment(0xDA, b"\1\1\0\1\0\0") + bytes(width * height // 8)
    pixels = read_photo(b"\xff\xd8" + frame + codes + scan + b"\xff\xd9").pixels()
    np.testing.assert_array_equal(pixels, np.full((height, width, 3), 128))


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_progressive_jpeg_that_was_cut_and_closed_is_refused(mode):
    data = encode(Image.fromarray(PICTURE).convert(mode), "JPEG", progressive=True)
    assert read_photo(data).width == PICTURE.shape[1]
    with pytest.raises(PhotoError, match="last scans are missing"):
        read_photo(data[: len(data) // 8] + b"\xff\xd9")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "JPEG2000"])
def test_a_download_that_stopped_in_a_file_of_full_length_is_refused(kind):
    data = encode(PICTURE, kind)
    with pytest.raises(PhotoError):
        read_photo(data[: len(data) // 2].ljust(len(data), b"\0"))


def test_padding_is_no_damage():
    assert error(encode(PICTURE, "WEBP", exif=Image.Exif().tobytes() + bytes(30_000))) < 5
    assert error(encode(PICTURE, "WEBP") + bytes(512)) < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_stops_in_its_header_does_not_spoil_the_picture(kind):
    assert error(encode(PICTURE, kind, exif=b"Exif\0\0II*\0", dpi=(72, 72))) < 5


def test_a_profile_is_not_taken_for_srgb_by_its_name_alone():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert error(encode(PICTURE, "PNG", icc_profile=srgb)) == 0
    curve = srgb.index(b"para") + 8
    linear = srgb[:curve] + struct.pack(">HHI", 0, 0, 1 << 16) + srgb[curve + 8 :]  # a gamma of 1
    light = np.rint(255 * (PICTURE / 255) ** 2.2).astype(np.uint8)
    assert error(encode(light, "PNG", icc_profile=linear)) < 4


def test_a_wide_gamut_is_applied_under_a_name_with_srgb():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    display_p3 = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, primary in display_p3.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(part * 65536) for part in primary))
    stored = ImageCms.profileToProfile(
        Image.fromarray(PICTURE), ImageCms.createProfile("sRGB"), BytesIO(profile)
    )
    assert error(np.asarray(stored)) > 2
    assert error(encode(stored, "PNG", icc_profile=bytes(profile))) < 0.5


@pytest.mark.parametrize("kind", ["WEBP", "GIF"])
def test_pillow_s_pixel_limit_does_not_apply_while_a_file_opens(kind, monkeypatch):
    data = encode(PICTURE, kind, disposal=2)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert error(data) < 5
    assert Image.MAX_IMAGE_PIXELS == 1000


def test_a_frame_beyond_the_limit_is_too_large():
    data = encode(np.zeros((9, 9), np.uint8), "GIF")
    frame = b",\0\0\0\0"
    with pytest.raises(PhotoError, match="above the limit") as refusal:
        read_photo(data.replace(frame + struct.pack("<HH", 9, 9), frame + struct.pack("<HH", 30_000, 30_000)))
    assert refusal.value.code == "too-large"


JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True, "subsampling": 0}]


@pytest.mark.parametrize("options", JPEG_KINDS)
@pytest.mark.parametrize("picture", [PICTURE, GRAY], ids=["colour", "gray"])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(picture, options, lost):
    data = encode(picture, "JPEG", **options)
    assert error(data[:-lost], read_photo(data).pixels()) == 0


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_that_lacks_picture_data_is_refused(options):
    data = encode(PICTURE, "JPEG", **options)
    before_markers = [at for at in range(len(data)) if data[at] == 0xFF and 0xD0 <= data[at + 1] <= 0xDA]
    ends = [len(data) - lost for lost in (4, 5, 9, 100, 3000)] + before_markers[:-1]
    for end in ends:
        with pytest.raises(PhotoError):
            read_photo(data[:end])


def png(levels):
    return cv2.imencode(".png", levels[..., ::-1] if levels.ndim == 3 else levels)[1].tobytes()


DEEP_FORMATS = {
    "png": png,
    "tiff": tiff,
    "big-endian tiff": lambda levels: tiff(levels, byteorder=">"),
    "compressed tiff": lambda levels: tiff(levels, compression="zlib"),
}


@pytest.mark.parametrize("kind", DEEP_FORMATS)
@pytest.mark.parametrize("picture", [PICTURE, GRAY], ids=["colour", "gray"])
@pytest.mark.parametrize("bits", [10, 12])
def test_camera_data_in_a_16_bit_file_reads_as_in_8_bits(kind, picture, bits):
    low_bits = np.random.default_rng(0).integers(0, 1 << (bits - 8), picture.shape)
    levels = (picture.astype(np.uint16) << (bits - 8)) + low_bits.astype(np.uint16)
    assert error(DEEP_FORMATS[kind](levels), np.atleast_3d(picture)) < 0.5


def test_dark_12_bit_data_is_not_taken_for_10_bits():
    assert error(png((GRAY // 5).astype(np.uint16) * 16), GRAY[..., None] // 5) < 0.5


@pytest.mark.parametrize("picture", [PICTURE, GRAY], ids=["colour", "gray"])
def test_a_dark_16_bit_photo_stays_dark(picture):
    levels, shown = picture.astype(np.uint16), np.atleast_3d(picture)
    assert error(png(levels * 32), shown / 8) < 1
    assert error(png(levels // 20 * 257), shown // 20) == 0
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert error(tiff(levels * 13, iccprofile=profile), shown / 20) < 1
