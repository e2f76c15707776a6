"""Remember each folder that was scanned with its pattern, and read the paths of new rows."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.rows import numbers_below
from scansift.catalogue.subjects.entries import Entry, Given, dirty_entries, entries_below, save
from scansift.catalogue.subjects.locating import Locator
from scansift.catalogue.subjects.pattern import Pattern
from scansift.io.names import without_stack_number
from scansift.patient import plain

LATEST = ""
"""In place of a root: the tree whose pattern later folders inherit."""

_UNREAD = "json_extract(evidence, '$.location') IS NULL"


class Tree(NamedTuple):
    """A folder that was scanned.

    Attributes:
        is_inherited: Whether the pattern was given for another folder.
        depth: How far below that folder its first scan lay.
    """

    root: str
    pattern: str | None = None
    is_inherited: bool = False
    depth: int | None = None


def remember(db: Database, tree: Tree) -> None:
    """Store a folder with its pattern."""
    db.run("REPLACE INTO trees VALUES (?, ?, ?, ?, NULL)", [os.fsencode(tree.root), *tree[1:]])


def use_pattern(db: Database, roots: Sequence[str], pattern: str) -> Iterator[Entry]:
    """Remember a pattern for these folders and for later ones, and yield the rows read anew."""
    compiled, depth = Pattern(pattern), None
    for root in roots:
        folder = f"{PurePath(root).parent}{os.sep}" if _is_file(db, root) else root
        for number in numbers_below(db, os.fsencode(root))[:1]:
            origin = os.fsdecode(db.value("SELECT origin FROM rows WHERE number = ?", [number]))
            depth = len(PurePath(origin).parts) - len(PurePath(folder).parts)
        known = _recall(db, folder)
        if folder != root or not known or known.pattern != pattern or known.is_inherited:
            remember(db, Tree(folder, pattern))
            for entry in entries_below(db, root):
                entry.evidence.patterned = compiled.read(entry.origin, folder)
                save(db, entry)
                yield entry
    remember(db, Tree(LATEST, pattern, is_inherited=True, depth=depth))


def read_paths(db: Database) -> Iterator[tuple[Entry, Tree]]:
    """Read and save the paths of the dirty rows that are new, and yield each with its tree."""
    query = f"SELECT DISTINCT root FROM rows WHERE dirty AND {_UNREAD}"
    locator = Locator(db, map(os.fsdecode, db.column(query)))
    tree_of = lru_cache(maxsize=64)(lambda root: _tree(db, root))
    compiled = lru_cache(maxsize=8)(Pattern)
    for entry in dirty_entries(db, _UNREAD):
        # Files that are named one by one are read together, though as no whole tree.
        is_file = entry.root == without_stack_number(entry.origin)
        tree = tree_of(f"{PurePath(entry.root).parent}{os.sep}" if is_file else entry.root)
        entry.evidence.location = locator.locate(entry, tree.root)
        if tree.pattern and not (entry.evidence.patterned or entry.evidence.is_kept):
            entry.evidence.patterned = _by_pattern(compiled(tree.pattern), tree, entry)
        save(db, entry)
        yield entry, tree


def _is_file(db: Database, root: str) -> bool:
    return bool(db.value("SELECT 1 FROM rows WHERE origin = ? AND counts", [os.fsencode(root)]))


def _recall(db: Database, root: str) -> Tree | None:
    query = "SELECT CAST(pattern AS TEXT), is_inherited, depth FROM trees WHERE root = ?"
    return next((Tree(root, *row) for row in db.run(query, [os.fsencode(root)])), None)


def _tree(db: Database, root: str) -> Tree:
    """Return the tree to read a folder as: a part of an earlier one is read as that one is."""
    paths = [root, str(PurePath(root)), *map(str, PurePath(root).parents)]
    known = [tree for path in paths if (tree := _recall(db, path))]
    if known:
        return next((tree for tree in known if tree.pattern), known[-1])
    tree = (_recall(db, LATEST) or Tree(root))._replace(root=root)
    remember(db, tree)
    return tree


def _by_pattern(pattern: Pattern, tree: Tree, entry: Entry) -> Given | None:
    """Apply a pattern. Another tree's may start higher or lower here, as after a move.

    It does so only where both the scan's depth and the person that was inferred say so.
    """
    given, above = pattern.read(entry.origin, tree.root), PurePath(entry.origin).parents
    if tree.is_inherited and tree.depth and tree.depth < len(above):
        for each in (given, pattern.read(entry.origin, str(above[tree.depth - 1]))):
            if each and each.subject and plain(each.subject) == entry.name_key:
                return each
    return given
