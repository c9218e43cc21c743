"""A face that stands in for its photo."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from facecov._util.files import StrPath
from facecov.errors import InputError, short_errors
from facecov.faces.table import OK, FaceTable


@dataclass(frozen=True, eq=False, repr=False)
class EnrolledFace:
    """A face that `Verifier.verify` takes in place of its photo. Guard it as you would the photo.

    Args:
        table: A face table of one row. `Verifier.embed` and `load` are the usual ways to get a face.

    Raises:
        InputError: The table does not hold exactly one usable face.

    Example:
        facecov.Verifier().embed("passport.jpg").save("holder.parquet")
        face = facecov.EnrolledFace.load("holder.parquet")
    """

    table: FaceTable

    def __post_init__(self) -> None:
        table = self.table
        if len(table) != 1:
            raise InputError(f"an enrolled face is a face table of one row, not {len(table)}")
        if table.statuses[0] != OK:
            raise InputError(f"this table holds no face ({table.messages[0] or table.statuses[0]})")

    @short_errors()
    def save(self, path: StrPath) -> None:
        """Write a face table that only its owner may read. Raises InputError if `path` is another file."""
        from facecov.faces.table_io import write_table

        check_destination(path)
        write_table(self.table, path)

    @classmethod
    @short_errors()
    def load(cls, path: StrPath) -> EnrolledFace:
        """Read the face at `path`. Raises InputError if the file is not an enrolled face."""
        from facecov.faces.table_io import read_table

        table = read_table(path)
        try:
            return cls(table)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def check_destination(path: StrPath) -> None:
    from facecov.faces.table_io import is_face_table, read_table

    if Path(path).exists() and not (is_face_table(path) and len(read_table(path)) == 1):
        raise InputError(f"{path}: this file exists and is not an enrolled face")
    if _named_as_photo(Path(path)):
        raise InputError(f"{path}: an enrolled face cannot have a photo's name; end it in .parquet")


def is_enrolled_file(path: Path) -> bool:
    """A face table under a photo's name does not count: an upload must show its face."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            if file.read(4) != b"PAR1":
                return False
    except OSError:
        return False  # reading it as a photo will say why
    return not _named_as_photo(path)


def _named_as_photo(path: Path) -> bool:
    import mimetypes

    return (mimetypes.guess_type(path.name)[0] or "").startswith("image/")
