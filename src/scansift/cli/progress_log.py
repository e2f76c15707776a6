"""The progress of commands that run for hours, which are seldom watched on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from scansift.cli.terminal import note, progress_bar

LINES_PER_STAGE = 10


@contextmanager
def progress_log() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yield a callback that draws a bar or, when piped, writes a line for each tenth of a stage."""
    logged: dict[str, int] = {}

    def log(stage: str, done: int, total: int | None) -> None:
        tenth = done * LINES_PER_STAGE // total if total else 0
        if tenth != logged.get(stage, 0):
            logged[stage] = tenth
            note(f"{stage}: {done} of {total}")

    with progress_bar() as bar:
        yield bar or log
