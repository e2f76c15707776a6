"""Print to the terminal, where text from headers and file names must stay text."""

import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.cells import cell_len

REDRAW_S = 0.25
_STATUS_COLOURS = {"ok": "green", "review": "yellow", "unknown": "magenta", "error": "red"}


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(text: str = "", *, err: bool = False) -> None:
    """Print lines of plain text."""
    typer.echo("\n".join(map(printable, text.split("\n"))), err=err)


def note(text: str) -> None:
    """Print to standard error, which leaves standard output to the rows."""
    say(text, err=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. No cell is cut short, so that a path can be copied or searched for."""
    cells = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headers, *cells, strict=True)]

    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    typer.secho(_line(headers, widths, sys.maxsize), bold=True)
    typer.echo("\n".join(_line(row, widths, room) for row in cells))


def _line(row: Sequence[str], widths: Sequence[int], room: int) -> str:
    """Pad a row's cells. A closing sentence that the terminal has no room for goes below them."""
    *first, last = row
    line = "".join(
        _coloured(cell) + " " * (width + 2 - cell_len(cell))
        for cell, width in zip(first, widths, strict=False)
    )
    if " " in last and sum(widths[:-1]) + 2 * len(first) + cell_len(last) > room:
        below = textwrap.indent(textwrap.fill(last, max(room - 4, 20)), "    ")
        return f"{line.rstrip()}\n{typer.style(below, dim=True)}"
    return (line + last).rstrip()


def _coloured(cell: str) -> str:
    return typer.style(cell, fg=_STATUS_COLOURS[cell]) if cell in _STATUS_COLOURS else cell


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None] | None]:
    """Yield a callback that draws each stage's progress, or None if nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return

    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,  # Its thread would keep workers from being forked.
        redirect_stdout=sys.stdout.isatty(),
    )
    tasks: dict[str, progress.TaskID] = {}
    drawn = 0.0

    def update(stage: str, done: int, total: int | None) -> None:
        nonlocal drawn
        if stage not in tasks:
            tasks[stage] = bar.add_task(stage, total=total)
        bar.update(tasks[stage], completed=done, total=total)
        if time.monotonic() - drawn > REDRAW_S:
            bar.refresh()
            drawn = time.monotonic()

    with bar:
        yield update
