"""The cache as `facecov-verify` meets it: contested, damaged, and impossible to make."""

import os
import subprocess

import pytest

from support.commands import command_line, run

ARGUMENTS = ("a.png", "b.png", "--model", "small", "--threshold", 0, "--json", "--device", "cpu")


@pytest.fixture(scope="module")
def answer(data):
    done = run("facecov-verify", *ARGUMENTS, cwd=data)
    assert done.returncode == 0
    return done.stdout


def test_eight_processes_share_one_download_and_mend_a_damaged_cache(data, hub, answer):
    def start():
        line = command_line("facecov-verify", *ARGUMENTS)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(line, cwd=data, env=os.environ | hub.env, text=True, **pipes)

    assert {process.communicate() for process in [start() for _ in range(8)]} == {(answer, "")}
    assert len(hub.asked) == 1

    for file in [*hub.cache.rglob("*.onnx"), *hub.cache.rglob("*.bin")]:
        content = bytearray(file.read_bytes())
        content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)  # as a power cut leaves it
        file.write_bytes(content)
    assert start().communicate() == (answer, "")
    assert len(hub.asked) == 2


def test_without_any_cache_the_answer_is_the_same(data, hub, answer):
    done = run("facecov-verify", *ARGUMENTS, cwd=data, env=hub.env | {"FACECOV_CACHE": data / "a.png/cache"})
    assert (done.returncode, done.stdout) == (0, answer)
    assert "FACECOV_CACHE moves it" in done.stderr
