import hashlib
import stat

import pytest

from facecov._util.files import CHUNK_BYTES, atomic_path, sha256_of


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    target = tmp_path / "kept"
    with atomic_path(target, private=True) as draft:
        draft.write_text("old")

    def fill_the_disk():
        with atomic_path(target) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match=r"No space.*kept"):
        fill_the_disk()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@pytest.mark.parametrize("size", [0, 2 * CHUNK_BYTES + 1])
def test_a_file_hashes_as_its_bytes_do(tmp_path, size):
    content = bytes(range(251)) * (size // 251) + bytes(size % 251)
    (tmp_path / "file").write_bytes(content)
    assert sha256_of(tmp_path / "file") == hashlib.sha256(content).hexdigest()
