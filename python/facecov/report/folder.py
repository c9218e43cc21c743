"""The `--out` folder. A report replaces the last one whole, and never touches anybody else's file."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facecov._util.files import StrPath, atomic_path, blamed_on, check_writable, locked, sha256_of
from facecov.errors import InputError

MARK = "report.json"  # removed first and put in place last: where it is, the report is whole

_STAGING = ".facecov-staging-"

_Entries = set[tuple[str, str]]


def check_folder(out: StrPath, names: Iterable[str], kind: str = "report") -> None:
    """Fail now, before a long run, if files of these names could not be written to `out`."""
    folder = Path(out)
    check_writable(folder)
    _refuse_foreign(folder, names, _own_files(_manifest(folder, kind)))


@contextmanager
def report_folder(out: StrPath, kind: str = "report") -> Iterator[Path]:
    """Yield an empty folder to fill. On success its files replace the earlier ones of this `kind`."""
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with (
            blamed_on(folder, folder.absolute() / _STAGING),
            tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder.absolute()) as staging,
        ):
            yield Path(staging)
            _publish(Path(staging), _manifest(folder, kind))


def _manifest(folder: Path, kind: str) -> Path:
    """Lists the name and the digest of each file that facecov wrote."""
    return folder / f".facecov-{kind}"


def _publish(staging: Path, manifest: Path) -> None:
    folder = manifest.parent
    files = [file for file in staging.rglob("*") if file.is_file()]
    new = {(file.relative_to(staging).as_posix(), sha256_of(file)) for file in files}
    old = _own_files(manifest)
    _refuse_foreign(folder, (name for name, _ in new), old)
    _write_manifest(manifest, old | new)  # whenever the process dies, the next one knows every file
    for name, _ in sorted(old, key=lambda entry: entry[0] != MARK):
        (folder / name).unlink()
        if "/" in name:
            with suppress(OSError):
                (folder / name).parent.rmdir()  # only where it is empty
    for name, _ in sorted(new, key=lambda entry: entry[0] == MARK):
        with (staging / name).open("r+b") as written:
            os.fsync(written.fileno())
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    _write_manifest(manifest, new)


def _refuse_foreign(folder: Path, names: Iterable[str], own: _Entries) -> None:
    for name in sorted(set(names) - {name for name, _ in own}):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} is not as facecov wrote it; move it, or choose another name")


def _own_files(manifest: Path) -> _Entries:
    """The files that are still as facecov wrote them."""
    try:
        listed = {(str(name), str(digest)) for name, digest in json.loads(manifest.read_bytes())}
    except (FileNotFoundError, ValueError, TypeError):
        return set()
    home = manifest.parent.resolve()
    files = {name: home / name for name, _ in listed}
    inside = {name: file for name, file in files.items() if file.is_file() and home in file.resolve().parents}
    return listed & {(name, sha256_of(file)) for name, file in inside.items()}


def _write_manifest(manifest: Path, entries: _Entries) -> None:
    with atomic_path(manifest) as draft:
        draft.write_text(json.dumps(sorted(entries)), encoding="utf-8")
