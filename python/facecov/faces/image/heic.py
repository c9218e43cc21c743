"""HEIC, through pillow-heif. Its wheels are GPL, so it may have been removed: nothing else may need it."""

from typing import IO

from PIL import ImageFile

from facecov.errors import PhotoError

# Earlier ones write out of bounds on a crafted file. pip cannot see this where a build uses the system's.
_SAFE_LIBHEIF = (1, 23, 4)
INSTALL = 'pip install --upgrade --only-binary pillow-heif "pillow-heif>=1.8.1"'


def heic_fault() -> str | None:
    """Why HEIC must be refused here."""
    try:
        from pillow_heif import libheif_version

        version = libheif_version()
    except ImportError:
        return "pillow-heif is not installed, or does not load"
    if tuple(map(int, version.split(".")[:3])) < _SAFE_LIBHEIF:
        return f"libheif {version} is unsafe, being older than {'.'.join(map(str, _SAFE_LIBHEIF))}"
    return None


def open_heic(stream: IO[bytes]) -> ImageFile.ImageFile:
    if fault := heic_fault():
        raise PhotoError("unreadable", f"HEIC cannot be read: {fault}; use a JPEG, or run `{INSTALL}`")
    from pillow_heif import HeifImageFile

    return HeifImageFile(stream, "")  # type: ignore[no-untyped-call]
