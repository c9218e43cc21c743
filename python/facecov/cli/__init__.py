"""Entry points. Commands parse, call the library and print; each is imported only when it is run."""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import NoReturn

import click

from facecov import __version__
from facecov.errors import FacecovError, short_message, shorten_causes

ERROR = 2

# Each module has a click command named `command`.
_COMMANDS = ("verify", "eval", "bench", "embed", "fit", "curate", "train", "models", "doctor")


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"facecov.cli.{name}").command
    return command


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, epilog="Example: facecov verify passport.jpg selfie.jpg")
@click.version_option(__version__, prog_name="facecov")
def command() -> None:
    """Verify pairs of faces, and find where a face model fails."""


def _run(name: str | None) -> NoReturn:
    """Run a command. Status 1 is a verdict, so no error may use it, as click and Python would."""
    _open_missing_streams()
    # Plots go to files, and a notebook's backend may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    if not _may_need_pandas(name):
        sys.meta_path.insert(0, _WithoutPandas())
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        status = _invoke(name)
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as error:
        status = ERROR
        with suppress(OSError):  # stderr may be closed or full too
            _show(error)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would fail again at exit, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # Python would search every object for cycles, only to exit
    sys.exit(status)


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which adds a third to a short command."""

    def find_spec(self, fullname: str, *_: object) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("this command runs without pandas", name=fullname)


def _may_need_pandas(name: str | None) -> bool:
    """PyTorch, a user's module and Dask look for it."""
    uses_torch = (name or "".join(sys.argv[1:2])) in ("train", "models", "bench", "doctor")
    return uses_torch or any(word.startswith("--scheduler") for word in sys.argv)


def _open_missing_streams() -> None:
    """A service may start a command without them, and the next file to be opened would take their place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115


def _interrupt(number: int, _: object) -> NoReturn:
    """The first Ctrl-C saves what is done. A second ends the process at once, which every file survives."""
    signal.signal(number, signal.SIG_DFL)
    raise KeyboardInterrupt


def _show(error: BaseException) -> None:
    shorten_causes(error)
    if isinstance(error, click.ClickException):
        error.show(text := StringIO())
        is_help = type(error).__name__ == "NoArgsIsHelpError"  # click 8.1 has no such class
        click.echo(text.getvalue() if is_help else short_message(text.getvalue()), err=True, nl=False)
    elif not isinstance(error, BrokenPipeError):
        if os.environ.get("FACECOV_DEBUG"):
            traceback.print_exception(error)
        click.echo(f"Error: {short_message(_describe(error))}", err=True)


def _invoke(name: str | None) -> int:
    chosen = command if name is None else _load(name)
    program = "facecov" if name is None else f"facecov-{name}"
    try:
        with chosen.make_context(program, sys.argv[1:], help_option_names=["-h", "--help"]) as context:
            chosen.invoke(context)
    except click.exceptions.Exit as request:
        return request.exit_code
    return 0


def _describe(error: BaseException) -> str:
    if isinstance(error, FacecovError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"{type(error).__name__}: {error} (try `facecov doctor`; FACECOV_DEBUG=1 shows the traceback)"


def main() -> NoReturn:
    _run(None)


def verify_main() -> NoReturn:
    _run("verify")


def eval_main() -> NoReturn:
    _run("eval")


def bench_main() -> NoReturn:
    _run("bench")
