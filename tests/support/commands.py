"""Runs facecov's commands as a user does: in a process of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def command_line(program, *arguments):
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return [shutil.which(program, path=folders), *map(str, arguments)]


def run(program, *arguments, env=None, **keywords):
    return subprocess.run(
        command_line(program, *arguments),
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=600,
        **keywords,
    )
