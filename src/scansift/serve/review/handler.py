"""What the live page asks of a catalogue. Answers are JSON, and several threads may ask."""

import json
import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Annotated, Required, TypedDict

import msgspec

from scansift.api.teaching import teach
from scansift.api.upgrading import upgraded_model
from scansift.catalogue import Catalogue, decisions, models, rendering, reopened_volume
from scansift.classes import proper_label
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.outputs import page
from scansift.outputs.report import map_points
from scansift.outputs.table import render_rows
from scansift.outputs.views import publish
from scansift.records import Result
from scansift.runner import Runner
from scansift.serve.review.slices import Slices

log = logging.getLogger(__name__)

MOST_ON_MAP = MOST_CHANGES = 10_000
SCANS_KEPT_OPEN = LESSONS_KEPT = 3

Label = Annotated[str, msgspec.Meta(pattern=r"^[^\W_][^\x00-\x1f]*\Z", max_length=64)]
RowNumber = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Change(TypedDict, total=False):
    """A decision on one row. None takes one back, and what is left out stays as it is.

    Attributes:
        revision: That of the row as the page showed it.
    """

    revision: Required[RowNumber]
    chosen: Label | None
    good: bool | None


class Handler:
    """One review. Closing it brings the folder's tables and report up to date."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._db = catalogue, catalogue.db
        self._open: dict[int, tuple[Slices, ExitStack]] = {}
        self._reading, self._deciding, self._writing = (threading.Lock() for _ in range(3))
        self._lessons: dict[str, tuple[Model, list[tuple[str, str]]]] = {}
        self._timer: threading.Timer | None = None
        self._is_stale = False
        # Writing takes longer as the rows grow, and should not get in the way of the next key.
        self._pause_s = 2 + catalogue.count() / 1000

    def close(self) -> None:
        """Let go of the opened scans, and write what has not been written."""
        for _, resources in self._open.values():
            resources.close()
        if self._timer:
            self._timer.cancel()
        self._write_outputs()

    def page(self) -> str:
        """Give the page itself, which holds no row."""
        return "".join(page.render("live", self._catalogue.settings.screening.warnings))

    def rows(self) -> str:
        """Give all rows, and the version that they are up to date with."""
        with self._db.transaction():
            render_rows(self._catalogue)
            return self._rows(self._catalogue.numbers(), rendering.last_version(self._db))

    def changes(self, since: int) -> str:
        """Give the rows that any tab or command has changed since a version. Null asks for all."""
        self._render()
        version = rendering.last_version(self._db)
        numbers = rendering.rendered_since(self._db, since)
        return self._rows(numbers if len(numbers) <= MOST_CHANGES else None, version)

    def details(self, number: int) -> str:
        """Give a row's pictures and facts."""
        return json.dumps(page.details_of(self._row(number)))

    def visits(self) -> str:
        """Give the states of `check`."""
        self._render()
        return page.stored_visits(self._catalogue)

    def points(self) -> str:
        """Give the map of the most urgent rows."""
        numbers = rendering.most_urgent(self._db, MOST_ON_MAP)
        return "".join(map_points(rendering.centres(self._db, numbers)))

    def stack(self, number: int) -> str:
        """Open a row's scan, and describe it."""
        with self._reading:
            return json.dumps(self._slices(number).describe())

    def slice(self, number: int, plane: str, index: int, volume: int) -> bytes:
        """Give one slice's values."""
        with self._reading:
            return self._slices(number).read(plane, index, volume)

    def decide(self, changes: Mapping[int, Change]) -> str:
        """Record decisions as one step. Give the step, and the number of scans in conflict."""
        chosen = {number: each["chosen"] for number, each in changes.items() if "chosen" in each}
        proper = {typed: typed and proper_label(typed) for typed in set(chosen.values())}
        with self._deciding:
            step, conflicts = self._catalogue.decide(
                labels={number: proper[typed] for number, typed in chosen.items()},
                good={number: each["good"] for number, each in changes.items() if "good" in each},
                seen={number: each["revision"] for number, each in changes.items()},
            )
            self._changed()
        return json.dumps({"step": step, "conflicts": len({each.number for each in conflicts})})

    def preview_lesson(self) -> str:
        """Teach a model from the decisions, and say what using it would change."""
        with self._deciding:
            with Runner() as runner:
                upgraded_model(runner, self._catalogue)
            # Building on an earlier lesson would keep the decisions that have since been changed.
            base = models.stored_model(self._catalogue, self._catalogue.settings.base_model)
            examples = self._examples()
            lesson = teach(labels=self._catalogue.folder, model=base)
            self._lessons[lesson.model.version] = lesson.model, examples
            if len(self._lessons) > LESSONS_KEPT:
                del self._lessons[next(iter(self._lessons))]
        warnings = [each for report in lesson.classes for each in report.warnings()]
        warnings += [f"Left out {path}. {reason}" for path, reason in lesson.left_out.items()]
        effects = {name: getattr(lesson, name) for name in ("changes", "settled", "unsettled")}
        learnt = sum(each.examples for each in lesson.classes)
        classes = [(each.label, each.examples, each.recognised) for each in lesson.classes]
        about = {"learnt": learnt, "classes": classes, "warnings": warnings}
        return json.dumps({"lesson": lesson.model.version} | about | effects)

    def use_lesson(self, lesson: str) -> str:
        """Judge the scans again with a model that was previewed."""
        with self._deciding, self._db.transaction():
            model, examples = self._lessons.get(lesson, (None, None))
            if model is None or examples != self._examples():
                raise ScansiftError("The decisions have changed since it was learnt. Teach again.")
            step, file = models.use_lesson(self._catalogue, model)
            self._changed()
        return json.dumps({"step": step, "file": str(file)})

    def undo(self, step: int) -> str:
        """Take back one of the page's own steps, and give the step that does so."""
        with self._deciding, self._db.transaction():
            if not models.undo_lesson(self._catalogue, step):
                decisions.undo(self._db, step)
            self._changed()
            return json.dumps({"step": self._catalogue.last_step()})

    def _examples(self) -> list[tuple[str, str]]:
        return self._db.run("SELECT id, label FROM scans WHERE label NOT NULL AND good IS NOT 0")

    def _render(self) -> None:
        if rendering.has_changed(self._db):  # Watching must not wait for other commands' writes.
            render_rows(self._catalogue)

    def _rows(self, numbers: Sequence[int] | None, version: int) -> str:
        pieces = rendering.joined(self._db, "page", numbers or (), ",")
        rows = "null" if numbers is None else "".join(page.listed(pieces))
        return f'{{"version":{version},"count":{rendering.count(self._db)},"rows":{rows}}}'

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
