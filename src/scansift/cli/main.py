"""The `scansift` program: finds the command, runs it, and turns failures into messages."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

import scansift
from scansift.cli.terminal import note, say
from scansift.errors import ScansiftError
from scansift.workers.fork import prefer_forking

GROUPS = {
    "Everyday commands": ("scan", "screen", "review", "check", "export", "bids", "teach", "demo"),
    "Servers and upkeep": ("serve", "listen", "cache"),
    "Research commands": ("train", "evaluate", "tune", "replicate"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)

TRAINING = {"train", "tune", "replicate"}
"""The commands that compute in their own process, on all its threads."""

EXTRAS = {
    "train": ("onnx", "scipy", "sklearn", "timm", "torch", "torchvision"),
    "bids": ("bidsschematools", "dcm2niix", "jsonschema", "pyparsing"),
    "serve": ("fastapi", "pynetdicom", "python_multipart"),
    "cluster": ("dask", "distributed"),
}
"""The modules that each optional install provides."""


def main() -> None:
    """Run the command that `sys.argv` names."""
    # Being told to stop tidies up workers and scratch files just as Ctrl-C does.
    for stop in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(stop) is signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A path need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Start-up makes many objects and little garbage, and the exit need not look for any.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # Importing only the command that was asked for keeps start-up short.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    if TRAINING.isdisjoint(asked):
        prefer_forking()
    try:
        build_app(asked or COMMANDS)(prog_name="scansift")
    except (ScansiftError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if error.name in modules:
                _fail(
                    f"This needs {error.name}, which the [{extra}] extra provides. "
                    f"In a clone of scansift, run: pip install '.[{extra}]'"
                )
        raise


class _GroupedCommands(TyperGroup):
    """Lists the commands by `GROUPS`, each with its whole summary."""

    def format_commands(self, _: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            texts = {
                name: self.commands[name].help or "" for name in names if name in self.commands
            }
            with formatter.section(title):
                formatter.write_dl(
                    [(k.ljust(9), text.split("\n\n")[0]) for k, text in texts.items()]
                )


def build_app(commands: Iterable[str]) -> typer.Typer:
    """Assemble the program from the `command` function in each of these modules."""
    app = typer.Typer(
        cls=_GroupedCommands,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_program)
    for name in commands:
        app.command(name)(import_module(f"scansift.cli.{name}").command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        say(f"scansift {scansift.__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Say what each brain scan is from its pixels, learn new types, and find bad scans.

    Example: scansift scan archive/ -o results/
    """


def _fail(message: str) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(2)
