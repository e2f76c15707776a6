"""Settle whose each scan is, once, and keep it so as deliveries come and folders move."""

import os
import re
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import PurePath

from scansift.catalogue.people.answers import answers, overrule, person_key
from scansift.catalogue.people.entries import Entries, Stage
from scansift.catalogue.people.layout import Layout
from scansift.catalogue.people.pattern import Pattern
from scansift.catalogue.people.persons import name_persons
from scansift.catalogue.people.reader import Reader, Tree, counted
from scansift.catalogue.people.sighting import Entry, Given, Sighting
from scansift.catalogue.people.table import Source, Subjects, read_subjects
from scansift.catalogue.people.visits import name_visits
from scansift.io.names import without_stack_number
from scansift.io.subjects import pseudonym
from scansift.records import SubjectAssignment
from scansift.tables.cells import Table

LATEST = 500
"""So many of a tree's scans are weighed again when new ones join them."""

_SHOWN_READINGS = 3


class People:
    """The people, visits and sites of one catalogue.

    Each scan passes four stages. Its path is read; it is inferred to be some person's, under a
    name that then stays; the user's pattern and table overrule that; and the answer is given.
    Only the scans that are new, and those of the same people, are looked at.

    Attributes:
        readings: After `settle`, sentences that say what was inferred and what is in conflict.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._entries = Entries(db)
        self._roots: dict[str, None] = {}
        self._patterned: set[str] = set()
        self.readings: list[str] = []

    def see(self, sightings: Iterable[Sighting]) -> None:
        """Take note of scans that were found, or found again."""
        for sighting in sightings:
            if sighting.root == without_stack_number(sighting.origin):
                # Files that are named one by one are read together, though as no whole tree.
                sighting = replace(sighting, root=f"{PurePath(sighting.root).parent}{os.sep}")
            self._roots[sighting.root] = None
            self._entries.add(sighting)

    def forget(self, origins: Iterable[str]) -> None:
        """Take note that scans are gone from these paths."""
        for origin in origins:
            self._entries.remove(origin)

    def overrule(self, pattern: str | None = None, subjects: Table | None = None) -> None:
        """Remember a pattern for the trees just seen and for later ones, and add a table's rows."""
        if pattern is not None:
            self._entries.remember("pattern", Tree(Pattern(pattern).text))
            self._patterned = {*self._roots}
            for root in self._roots:
                tree = self._tree(root)
                if tree.pattern == pattern and not tree.inherited:
                    self._entries.remember("pattern", tree)
                else:
                    self._entries.remember(f"tree {root}", Tree(pattern))
                    self._entries.reopen(Stage.READ, "root", os.fsencode(root))
        if subjects is not None:
            known, new = self._sources(), read_subjects(subjects)
            same = {key for key in new.keys() & known.keys() if known[key].given == new[key].given}
            if new.keys() - same:
                self._entries.remember("sources", known | new | {key: known[key] for key in same})
                self._entries.reopen(Stage.OVERRULE)

    def settle(self) -> Iterator[tuple[str, SubjectAssignment]]:
        """Yield the path of each scan whose answer is new or has changed, with the answer."""
        self._read()
        self._infer()
        table = Subjects(self._sources())
        ambiguous = self._overrule(table)
        noted: Counter[str] = Counter()
        for origin, assignment in self._answer(table):
            noted.update(name for name in ("note", "unlisted") if getattr(assignment, name))
            yield origin, assignment
        trees = dict.fromkeys(map(self._holder, self._roots))
        said = dict.fromkeys(filter(None, (self._tree(root).reading for root in trees)))
        self.readings = [*list(said)[:_SHOWN_READINGS], *_warnings(noted, ambiguous)]

    def _tree(self, root: str) -> Tree:
        return self._entries.recall(f"tree {root}", Tree) or Tree()

    def _sources(self) -> dict[str, Source]:
        return self._entries.recall("sources", dict[str, Source]) or {}

    def _holder(self, root: str) -> str:
        """A part of a tree that was scanned before is read as that tree is."""
        paths = [root, str(PurePath(root)), *map(str, PurePath(root).parents)]
        trees = {path: tree for path in paths if (tree := self._tree(path)) != Tree()}
        patterned = (path for path, tree in trees.items() if tree.pattern)
        return next(patterned, None) or next(reversed(trees), root)

    def _read(self) -> None:
        holders: defaultdict[str, list[str]] = defaultdict(list)
        for root in self._entries.unread_roots():
            holders[self._holder(root)].append(root)
        readers: dict[str, Reader] = {}
        for holder, roots in holders.items():
            latest = dict(self._entries.latest({holder, *roots}, LATEST))
            others = (each for number, each in self._entries.unread(roots) if number not in latest)
            layout = Layout(holder, list(latest.values()), others)
            if len(latest) < LATEST:  # while a tree is small, each scan may change its reading
                for number in latest:
                    self._entries.reopen(Stage.READ, "number", number)
            tree = self._tree(holder)
            if tree == Tree() and (last := self._entries.recall("pattern", Tree)):
                tree = replace(last, inherited=True)
            reader = Reader(holder, layout, tree)
            readers |= dict.fromkeys([holder, *roots], reader)
        for entry in self._entries.waiting(Stage.READ):
            if entry.present or not entry.place.folder:
                readers[entry.sighting.root].read(entry)
            self._entries.save(entry, Stage.INFER)
        for reader in {*readers.values()}:
            tree = reader.tree()
            self._entries.remember(f"tree {reader.root}", tree)
            if tree.pattern and not tree.inherited and reader.root in self._patterned:
                self._entries.remember("pattern", tree)

    def _infer(self) -> None:
        for entry in self._entries.waiting(Stage.INFER):
            related = self._entries.related(entry)
            for person in name_persons(related, lambda name: self._entries.exists("subject", name)):
                name_visits(person)
            for each in related:
                self._entries.save(each, Stage.OVERRULE)

    def _overrule(self, table: Subjects) -> int:
        ambiguous = 0
        if any(source.folders is None for source in table.sources.values()):
            ambiguous = table.bind(self._entries.waiting(Stage.OVERRULE))
            self._entries.remember("sources", table.sources)
        for entry in self._entries.waiting(Stage.OVERRULE):
            person = self._entries.having("subject", entry.subject)
            overrule(person, table)
            for each in person:
                left, each.person = each.person, person_key(each)
                self._entries.save(each, Stage.ANSWER)
                if left and left != each.person:
                    self._entries.reopen(Stage.ANSWER, "person", left)
        return ambiguous

    def _answer(self, table: Subjects) -> Iterator[tuple[str, SubjectAssignment]]:
        for entry in self._entries.waiting(Stage.ANSWER):
            person = self._entries.having("person", entry.person)
            present = [each for each in person if each.present]
            for each in person:
                if not each.present:
                    self._entries.answer(each, None)
            if not present:
                continue
            names = self._names(present[0])
            found = answers(present, names, listed_only=table.is_complete)
            for each, assignment in zip(present, found, strict=True):
                if self._entries.answer(each, assignment):
                    yield each.sighting.origin, assignment

    def _names(self, entry: Entry) -> SubjectAssignment:
        """Keep a person's first spelling, and give them a label that no other person has."""
        if known := self._entries.recall(f"person {entry.person}", SubjectAssignment):
            return known
        given = entry.given or Given()
        subject = given.subject or entry.subject or ""
        label = _letters(subject) or pseudonym(subject)
        others = (f"{label}x{number}" for number in count(2))
        labels = chain([label, _letters(given.site or "") + label], others)
        person = next(filter(self._is_free, labels))
        names = SubjectAssignment(site=given.site, subject=subject, person=person)
        self._entries.remember(f"person {entry.person}", names)
        self._entries.remember(f"label {person.casefold()}", entry.person)
        return names

    def _is_free(self, label: str) -> bool:
        """A label is free again once its holder has been renamed, as by a pattern with a site."""
        holder = self._entries.recall(f"label {label.casefold()}", str)
        if holder and not self._entries.exists("person", holder):
            self._entries.remember(f"person {holder}", None)
            return True
        return holder is None


def _warnings(noted: Counter[str], ambiguous: int) -> Iterator[str]:
    if noted["note"]:
        yield f"The evidence on people conflicts for {counted(noted['note'])}. See their reasons."
    if noted["unlisted"]:
        yield (
            f"The table of subjects lacks {counted(noted['unlisted'])}, which exports leave out. "
            "Add their rows, or the row *,keep to let them keep their names."
        )
    if ambiguous:
        yield f"Sources that fit several people, and so name none: {ambiguous}. Give longer paths."


def _letters(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", name))
