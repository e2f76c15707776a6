"""A results folder: the lasting record that every output is a view of."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from scansift.atomic import claim, prepare_folder
from scansift.cache import code_digest
from scansift.catalogue import copies, decisions, rows
from scansift.catalogue.database import NAME, Database
from scansift.catalogue.people import People, Sighting
from scansift.errors import ScansiftError
from scansift.io import Listings
from scansift.io.find.discover import absolute
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import Result, Status
from scansift.screening.result import ScreenResult
from scansift.tables.cells import Table

ROWS_AT_ONCE = 256
VIEWS = ("results.csv", "results.jsonl", "report.html")

_MANIFEST_START = b'{"version": 1, "rows": ['


class Catalogue:
    """The scans of one results folder. Threads and processes may share it.

    Open it in a `with` block. Each call that writes is one transaction.
    """

    def __init__(self, folder: Path | None = None) -> None:
        """Without a folder, the catalogue lasts only until it is closed."""
        self.folder = folder
        self.db = Database(folder and folder / NAME)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @classmethod
    def open(cls, folder: str | os.PathLike[str], *, create: bool = False) -> Self:
        """Open a results folder, of any release, and take in the edits to its table.

        Raises:
            ScansiftError: It is none, and `create` was not asked for.
        """
        if create:
            for name in () if is_results_folder(folder) else VIEWS:
                claim(Path(folder, name))
            prepare_folder(folder)
        elif not is_results_folder(folder):
            raise ScansiftError(
                f"{folder} is no folder of results. Write one with: scansift scan PATH -o DIR"
            )
        from scansift.catalogue import edits, first_release  # Both work on an open catalogue.

        with ExitStack() as stack:
            stack.enter_context(catalogue := cls(Path(folder)))
            first_release.migrate(catalogue)
            if catalogue.db.value("SELECT 1 FROM unsettled LIMIT 1"):  # A run was stopped midway.
                catalogue.settle(catalogue.people())
            edits.take_edits(catalogue)
            stack.pop_all()
        return catalogue

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a SELECT, usually on the view `results`, and return plain tuples."""
        return self.db.run(statement, values)

    def rows(
        self,
        where: str = "1",
        values: Sequence[Any] = (),
        *,
        order: str = "number",
        scans: bool = False,
        embeddings: bool = False,
        pictures: bool = False,
    ) -> Iterator[Result]:
        """Yield the rows that meet a condition on the view `results`. See `numbered`."""
        select = f"SELECT number FROM results WHERE {where} ORDER BY {order}"
        numbers = self.db.column(select, values)
        return self.numbered(numbers, scans=scans, embeddings=embeddings, pictures=pictures)

    def numbered(
        self,
        numbers: Sequence[int],
        *,
        scans: bool = False,
        embeddings: bool = False,
        pictures: bool = False,
    ) -> Iterator[Result]:
        """Yield these rows, with decisions, people and screening applied. No lock is held.

        Args:
            scans: Fill in `scan`. Its files can be opened only through `reopen`.
            embeddings: Fill in `embedding`.
            pictures: The same with its thumbnails, and screening's pictures.
        """
        for start in range(0, len(numbers), ROWS_AT_ONCE):
            some = numbers[start : start + ROWS_AT_ONCE]
            yield from rows.load(
                self.db, some, scans=scans, embeddings=embeddings, pictures=pictures
            )

    def add(self, results: Iterable[Result]) -> list[int]:
        """Store finished rows, each in place of any at its path, and return their numbers."""
        numbers = []
        with self.db.transaction():
            people = self.people()
            for row in results:
                numbers.append(rows.store(self.db, people, row, encoder=None, pixels_only=False))
                if (
                    row.assignment and row.assignment.given_subject
                ):  # perhaps by a pattern that is not here
                    assignment = replace(row.assignment, doubt=None)
                    rows.store_whose(self.db, row.origin or absolute(row.path), assignment)
                elif row.assignment or not row.subject:
                    people.see(sightings([row]))
                if isinstance(row, ScreenResult) and row.id:
                    doubt = _screening_doubt(row)
                    held = bool(doubt) and row.status is Status.REVIEW
                    rows.store_verdict(self.db, row, doubt, None, held=held)
            self.settle(people)
        return numbers

    def people(self) -> People:
        """Return what settles people, for use within this catalogue's transactions."""
        with self.db.transaction() as connection:
            return People(connection)

    def settle(self, people: People) -> None:
        """Work out which new rows have only moved, whose each is, and which are copies."""
        with self.db.transaction():
            copies.follow_moves(self.db, people)
            for origin, assignment in people.settle():
                rows.store_whose(self.db, origin, assignment)
            ids = "SELECT DISTINCT id FROM unsettled CROSS JOIN rows USING (number) WHERE id > ''"
            copies.mark_copies(self.db, self.db.column(ids))
            self.db.run("DELETE FROM unsettled")

    def overrule(self, *, subjects: Table) -> list[str]:
        """Name people by a table from now on, and return what is to be said of it."""
        with self.db.transaction():
            people = self.people()
            people.overrule(subjects=subjects)
            self.settle(people)
        return people.readings

    def departed(self) -> Iterator[tuple[str, str, bool]]:
        """Yield the id and the last path of each scan that has left it, and if it was rejected."""
        rejected = "dropped OR coalesce(NOT good, flagged, 0)"
        select = f"SELECT id, origin, {rejected} FROM former JOIN scans USING (id)"
        for scan_id, origin, is_rejected in self.db.run(select):
            yield scan_id, os.fsdecode(origin), bool(is_rejected)

    def decide(
        self,
        *,
        labels: Mapping[int, str | None] | None = None,
        good: Mapping[int, bool | None] | None = None,
    ) -> None:
        """Record a person's decisions, by row number, as one step. None takes one away.

        A decision holds for the scan wherever it lies. Only a bad mark on a spare copy, or on a
        copy under the wrong person, stays with that copy.
        """
        decisions.decide(self.db, (labels or {}).items(), (good or {}).items())

    def classes(self) -> list[str]:
        """Return every label in use, by the models or by people."""
        return self.db.column(
            "SELECT label FROM rows WHERE label > '' UNION SELECT label FROM scans WHERE label > ''"
        )

    def undo(self) -> bool:
        """Take back the last step of decisions, and say whether there was one."""
        return decisions.undo(self.db)

    def trial(self) -> AbstractContextManager[object]:
        """Forget, when the block ends, all that was stored within it."""
        return self.db.transaction(keep=False)

    def judged_by(self, model: Model) -> Iterator[tuple[Result, Result]]:
        """Yield each row that this model's encoder read, and the row that the model would give."""
        plain = set(self.db.column("SELECT number FROM rows WHERE pixels_only"))
        read = "number IN (SELECT number FROM readings WHERE encoder = ?)"
        for row in self.rows(read, [model.digest], scans=True, embeddings=True):
            if row.scan and row.embedding:
                guess = judge(row.scan, row.embedding, model, pixels_only=row.number in plain)
                yield row, replace(guess, model=model.version)

    def judge_again(self, model: Model) -> int:
        """Store what `judged_by` gives, and count the rows. No scan is read."""
        count = 0
        with self.db.transaction():
            for row, guess in self.judged_by(model):
                assert row.number is not None
                rows.store_guess(self.db, row.number, guess)
                count += 1
        return count

    def listings(self) -> Listings:
        """Return what is known of the archives that were scanned."""
        code = code_digest().hex()

        def get(origin: str, signature: str) -> bytes | None:
            select = "SELECT files FROM listings WHERE archive = ? AND version = ?"
            files: bytes | None = self.db.value(select, [os.fsencode(origin), signature + code])
            return files

        def put(listings: Mapping[str, tuple[str, bytes]]) -> None:
            with self.db.transaction():
                for origin, (signature, files) in listings.items():
                    values = [os.fsencode(origin), signature + code, files]
                    self.db.run("INSERT OR REPLACE INTO listings VALUES (?, ?, ?)", values)

        return Listings(get, put)

    def traits(self, scan_id: str, key: str) -> bytes | None:
        """Return what screening kept of a scan under this key."""
        select = "SELECT traits FROM traits WHERE id = ? AND key = ?"
        kept: bytes | None = self.db.value(select, [scan_id, key])
        return kept

    def keep_traits(self, traits: Mapping[str, bytes], key: str) -> None:
        """Keep, by id, what screening took from some scans."""
        with self.db.transaction():
            for scan_id, each in traits.items():
                self.db.run("INSERT OR REPLACE INTO traits VALUES (?, ?, ?)", [scan_id, key, each])

    def record_screening(
        self,
        verdicts: Iterable[tuple[ScreenResult, str | None]],
        *,
        recipe: str,
        warnings: Sequence[str] = (),
        hold_unjudged: bool = True,
    ) -> None:
        """Replace the verdicts on these rows' scans.

        Args:
            verdicts: Each row, and the sentence that is to lead its reason and to turn `ok` into
                `review`, or None. Of the row only `id` and screening's own fields are taken.
            warnings: What was wrong with the references. They become the note `screening`.
            hold_unjudged: If not, only a flagged scan loses its `ok`.
        """
        with self.db.transaction():
            for row, doubt in verdicts:
                if row.id:
                    held = bool(doubt) and (hold_unjudged or bool(row.flagged))
                    rows.store_verdict(self.db, row, doubt, recipe, held=held)
            self.set_note("screening", list(warnings))

    def note(self, name: str) -> Any:
        """Return what `set_note` kept, or None."""
        return json.loads(self.db.value("SELECT value FROM notes WHERE name = ?", [name]) or "null")

    def set_note(self, name: str, value: object) -> None:
        """Keep anything that JSON can hold about the folder as a whole."""
        self.db.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value)])


def sightings(results: Iterable[Result]) -> Iterator[Sighting]:
    """Give what tells whose each scan is. An image in memory has no path or header to tell."""
    for row in results:
        if row.status is not Status.SKIPPED and not (row.scan and row.scan.format == "memory"):
            origin, scan = row.origin or absolute(row.path), row.scan
            dicom = scan is not None and scan.format == "dicom"
            patient = scan.patient if scan else None
            yield Sighting(origin, row.root or origin, row.id, row.label, dicom, patient)


def _screening_doubt(row: ScreenResult) -> str | None:
    """Take screening's sentence back out of the reason of a row that a catalogue gave."""
    if row.guess is None or row.flagged is False:
        return None
    others = (
        row.guess.reason,
        *((row.assignment.doubt, row.assignment.note) if row.assignment else ()),
    )
    reason = row.reason or ""
    for sentence in filter(None, others):
        reason = reason.replace(sentence, "")
    return reason.strip() or None


def is_results_folder(path: str | os.PathLike[str]) -> bool:
    """Tell whether `-o` wrote to this folder."""
    return os.path.isfile(Path(path, NAME)) or has_manifest(Path(path))  # noqa: PTH113


def has_manifest(folder: Path) -> bool:
    """Tell the first release's `manifest.json` from any other file of that name."""
    with suppress(OSError), (folder / "manifest.json").open("rb") as file:
        return file.read(len(_MANIFEST_START)) == _MANIFEST_START
    return False
