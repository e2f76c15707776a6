"""What the live page asks of a catalogue. Answers are JSON, and several threads may ask."""

import json
import logging
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Annotated, TypedDict

import msgspec

from scansift.catalogue import Catalogue, reopened_volume
from scansift.classes import proper_label
from scansift.errors import ScansiftError
from scansift.outputs import page
from scansift.outputs.views import publish
from scansift.records import Result
from scansift.serve.review import lessons
from scansift.serve.review.slices import Slices

log = logging.getLogger(__name__)

MOST_ON_MAP = 10_000
SCANS_KEPT_OPEN = 3

# Text that is valid in no encoding is stored as bytes, which JSON cannot hold.
_CELLS = ", ".join(page.COLUMNS).replace("description", "CAST(description AS TEXT)")

Label = Annotated[str, msgspec.Meta(pattern=r"^[^\W_][^\x00-\x1f]*\Z", max_length=64)]


class Change(TypedDict, total=False):
    """A decision on one row. None takes one away, and what is left out stays as it is."""

    chosen: Label | None
    good: bool | None


class Desk:
    """One review. Closing it brings the folder's tables and report up to date."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._open: dict[int, tuple[Slices, ExitStack]] = {}
        self._reading, self._deciding, self._writing = (threading.Lock() for _ in range(3))
        self._timer: threading.Timer | None = None
        self._is_stale = False
        # Writing takes longer as the rows grow, and should not get in the way of the next key.
        self._pause_s = 2 + catalogue.query("SELECT count(*) FROM rows")[0][0] / 1000

    def close(self) -> None:
        """Let go of the opened scans, and write what has not been written."""
        for _, resources in self._open.values():
            resources.close()
        if self._timer:
            self._timer.cancel()
        self._write_outputs()

    def page(self) -> str:
        """Give the page itself, which holds no row."""
        return "".join(page.render("live", self._catalogue.note("screening") or ()))

    def rows(self, where: str = "1", values: Iterable[object] = ()) -> str:
        """Give the rows' columns. SQLite spells them several times faster than Python would."""
        select = f"SELECT json_group_array(json_array({_CELLS})) FROM results"
        return str(self._catalogue.query(f"{select} WHERE {where}", list(values))[0][0])

    def details(self, number: int) -> str:
        """Give a row's pictures and facts."""
        return json.dumps(page.details_of(self._row(number)))

    def visits(self) -> str:
        """Give the states of `check`."""
        return json.dumps(page.stored_visits(self._catalogue))

    def points(self) -> str:
        """Give the map of the most urgent rows."""
        numbers = page.most_urgent(self._catalogue, MOST_ON_MAP)
        return json.dumps(page.map_points(page.stored_centres(self._catalogue, numbers)))

    def stack(self, number: int) -> str:
        """Open a row's scan, and describe it."""
        with self._reading:
            return json.dumps(self._slices(number).describe())

    def slice(self, number: int, plane: str, index: int, volume: int) -> bytes:
        """Give one slice's values."""
        with self._reading:
            return self._slices(number).read(plane, index, volume)

    def decide(self, changes: Mapping[int, Change]) -> str:
        """Record decisions as one step, and give the rows that it touched."""
        chosen = {number: each["chosen"] for number, each in changes.items() if "chosen" in each}
        proper = {typed: typed and proper_label(typed) for typed in set(chosen.values())}
        good = {number: each["good"] for number, each in changes.items() if "good" in each}
        with self._deciding:
            labels = {number: proper[typed] for number, typed in chosen.items()}
            self._catalogue.decide(labels=labels, good=good)
            self._changed()
            return self._touched(self._last_step(), changes)

    def teach(self) -> str:
        """Teach the model from the decisions, and judge every scan again."""
        with self._deciding:
            file, learnt = lessons.teach(self._catalogue, self._last_step())
            self._changed()
            return json.dumps({"file": str(file), "learnt": learnt})

    def undo(self) -> str:
        """Take back the last step, and give the rows that it touched, or null for a teaching."""
        with self._deciding:
            step = self._last_step()
            self._changed()
            if lessons.undo(self._catalogue, step):
                return "null"
            self._catalogue.undo()
            return self._touched(step)

    def _row(self, number: int) -> Result:
        for row in self._catalogue.numbered([number], scans=True, pictures=True):
            return row
        raise ScansiftError("That scan has left the results. Reload the page.")

    def _slices(self, number: int) -> Slices:
        if number not in self._open:
            with ExitStack() as resources:
                volume = resources.enter_context(reopened_volume(self._row(number)))
                self._open[number] = Slices(volume), resources.pop_all()
        self._open[number] = self._open.pop(number)  # the latest is last
        if len(self._open) > SCANS_KEPT_OPEN:
            self._open.pop(next(iter(self._open)))[1].close()
        return self._open[number][0]

    def _last_step(self) -> int:
        return int(
            self._catalogue.query("SELECT max(step) FROM history WHERE undone = 0")[0][0] or 0
        )

    def _touched(self, step: int, numbers: Iterable[int] = ()) -> str:
        targets = "SELECT target FROM history WHERE undone IN (0, 1) AND step = ?1"
        named = (
            f"SELECT id FROM rows WHERE number IN ({targets} UNION SELECT value FROM json_each(?2))"
        )
        return self.rows(f"id IN ({targets} UNION {named})", [step, json.dumps(list(numbers))])

    def _changed(self) -> None:
        self._is_stale = True
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(self._pause_s, self._write_in_pause)
        self._timer.start()

    def _write_in_pause(self) -> None:
        try:
            self._write_outputs()
        except ScansiftError as error:  # as when a spreadsheet holds results.csv open
            log.warning("The decisions are saved, but the tables are behind. %s", error)

    def _write_outputs(self) -> None:
        with self._writing:
            if not self._is_stale:
                return
            self._is_stale = False
            try:
                publish(self._catalogue)
            except BaseException:
                self._is_stale = True
                raise
