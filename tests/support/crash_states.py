"""Every state in which kill -9 could leave a folder, from one run of a command.

A killed process changes nothing more. So the folder is copied before each call that would change it,
and again with the files that were being written cut in half.
"""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

_CHANGES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def crash_states(folder, *arguments, env=None):
    """Run `facecov ARGUMENTS`, which writes to `folder`. Returns the copies, in order."""
    copies = folder.with_name(f"{folder.name} states")
    copies.mkdir()
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    line = [sys.executable, "-m", __name__, folder, copies, *map(str, arguments)]
    done = subprocess.run(
        line, env=environment, cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode in (0, 1), done.stderr
    return sorted(copies.iterdir())


class _Recorder:
    def __init__(self, folder, copies):
        self._folder, self._copies = folder, copies
        self._seen, self._count, self._copying = {}, 0, False
        self._lock = threading.RLock()
        self._record(first=True)

    def __call__(self, event, arguments):
        if event not in _CHANGES or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        with self._lock:
            if not self._copying:
                self._copying = True
                self._record()
                self._copying = False

    def _record(self, first=False):
        paths = {path.relative_to(self._folder): path.stat() for path in self._folder.rglob("*")}
        now = {name: (status.st_ino, status.st_size) for name, status in paths.items()}
        if now == self._seen and not first:
            return
        written = [name for name in now if now[name] not in self._seen.values() and now[name][1]]
        written = [name for name in written if (self._folder / name).is_file()]
        if written and not first:
            torn = self._copy()
            for name in written:
                os.truncate(torn / name, now[name][1] // 2)
        self._copy()
        self._seen = now

    def _copy(self):
        self._count += 1
        return shutil.copytree(self._folder, self._copies / f"{self._count:04}")


if __name__ == "__main__":
    from facecov.cli import main

    sys.addaudithook(_Recorder(Path(sys.argv.pop(1)), Path(sys.argv.pop(1))))
    main()
