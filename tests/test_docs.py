"""The manual's examples run, its links lead somewhere, and each command's help has an example."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import click
import pytest

from facecov import cli
from facecov.faces.table_io import write_table
from facecov.models.pack_io import load_pack
from support import manual, populations, portraits, scenes, videos
from support.commands import run

# .ci/run has run the README's pip and pytest by the time this runs.
SHELL_PRELUDE = "set -euo pipefail; pip() { :; }; pytest() { :; }\n"
VERDICTS = (0, 1, 3)  # of facecov-eval --require


def commands(command=cli.command, words=("facecov",)):
    yield " ".join(words), command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


COMMANDS = dict(commands())


def pages(chosen=manual.PAGES):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def check_options(text):
    """Each facecov command in `text` exists and has the options that it is given."""
    for line in re.findall(r"(?:^|[|&:] |-m )\s*(facecov[ -][^|&#>\n]*)", text.replace("\\\n", ""), re.M):
        words = shlex.split(line.replace("facecov-", "facecov ", 1))
        name, rest = "facecov", words[1:]
        while rest and isinstance(COMMANDS[name], click.Group) and not rest[0].startswith("-"):
            name += f" {rest.pop(0)}"
            assert name in COMMANDS, line
        known = {word for option in COMMANDS[name].params for word in option.opts + option.secondary_opts}
        assert {word.partition("=")[0] for word in rest if word.startswith("--")} <= {"--help", *known}, line


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The files that the examples take a reader to have."""
    folder = tmp_path_factory.mktemp("stand-ins")
    hopper = portraits.hopper()
    (folder / "passport.jpg").write_bytes(scenes.jpeg(hopper))
    (folder / "selfie.jpg").write_bytes(scenes.jpeg(scenes.rolled(scenes.scaled(hopper[:, ::-1], 0.5), 12)))
    videos.write_clip(folder / "clip.mp4", videos.frames_of("hopper", 10))
    populations.write_album(folder / "people")
    populations.write_blue_network(folder / "mine.onnx")
    write_table(populations.population(load_pack("default")), folder / "faces.parquet")
    shutil.copytree(manual.ROOT / "benchmarks", folder / "benchmarks")
    return folder


@pages([page for page in manual.PAGES if any(block.runs for block in manual.blocks(page))])
def test_the_examples_run_in_order(page, stand_ins, default_weights, tmp_path):
    folder = shutil.copytree(stand_ins, tmp_path / "work")
    env = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    env |= videos.cameras(tmp_path / "cameras")
    for block in manual.blocks(page):
        if block.runs:
            program, prelude = ("bash", SHELL_PRELUDE) if block.language == "sh" else ("python", "")
            done = run(program, "-c", prelude + block.code, cwd=folder, env=env, input="")
            allowed = VERDICTS if "--require" in block.code.splitlines()[-1] else (0,)
            assert done.returncode in allowed, f"{block.place}\n{done.stdout}{done.stderr}"
            assert "Traceback" not in done.stderr, f"{block.place}\n{done.stderr}"


@pages()
def test_an_example_that_is_not_run_says_why_and_names_real_options(page):
    for block in manual.blocks(page):
        assert block.needs in (None, *manual.NEEDS), block.place
        if block.language == "sh":
            check_options(block.code)


@pages()
def test_the_links_resolve(page):
    for file, anchor in manual.links(page):
        assert file.exists(), file
        assert not anchor or anchor in manual.anchors(file), f"{file.name}#{anchor}"


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_an_example(name):
    command = COMMANDS[name]
    shown = command.get_help(click.Context(command, info_name=name))
    assert name in " ".join(shown.partition("Example")[2].split()).replace("facecov-", "facecov ")
    check_options(command.epilog or "")
