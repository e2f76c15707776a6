"""Link the scans that show one head. Each scan is compared once, with those that came before it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from scansift.catalogue.database import Database, marks
from scansift.catalogue.head_conflicts import mark_heads
from scansift.io.grouping import grouped
from scansift.records import Floats, Progress
from scansift.screening.matching import Match, likeliest, match
from scansift.screening.qc_scan import STRUCTURAL
from scansift.screening.signature import Signature

SCANS_AT_ONCE, SCANS_PER_WRITE = 1024, 32
MOST_TRIES = 3
"""How many of its likeliest scans each is registered to, at most."""

MAIN_HEADS = 2
"""How many of a subject's heads the others are compared with."""

_DESCRIPTOR_SCALE = 600  # A descriptor's values then fill eight bits.

_Signatures = Callable[[int], Signature]


def link_heads(db: Database, progress: Progress) -> bool:
    """Link the scans that are new, and tell each subject's heads apart. Say if there was any work.

    Only scans that screening has passed are evidence that two heads differ.
    """
    signatures = lru_cache(maxsize=4 * SCANS_PER_WRITE)(partial(_signature, db))
    _add_descriptors(db)
    new = db.column("SELECT number FROM heads WHERE NOT is_linked ORDER BY number")
    for start in range(0, len(new), SCANS_AT_ONCE):
        [(numbers, descriptors)] = _descriptors(db, new[start : start + SCANS_AT_ONCE])
        listed = likeliest(descriptors, numbers, _descriptors(db, range(1, numbers.max())))
        for first in range(0, len(numbers), SCANS_PER_WRITE):
            progress("Linking heads", start + first, len(new))
            some = slice(first, first + SCANS_PER_WRITE)
            with db.transaction():
                for number, others in zip(numbers[some].tolist(), listed[some], strict=True):
                    _link(db, number, others, signatures)
    pairs = list(_uncompared_pairs(db))
    for pair in pairs:
        found = match(*map(signatures, pair))
        with db.transaction():
            _join(db, *pair, found)
            values = [*pair, found is Match.DIFFERENT]
            db.run("INSERT OR IGNORE INTO head_pairs VALUES (?, ?, ?)", values)
    with db.transaction():
        mark_heads(db, db.column("SELECT DISTINCT head FROM heads WHERE NOT is_marked"))
        # A new model may have changed the labels by which two heads differ.
        mark_heads(
            db, db.column("SELECT head FROM head_pairs JOIN heads ON number = one AND differ")
        )
        db.run("UPDATE heads SET is_marked = 1 WHERE NOT is_marked")
        if new or pairs:
            db.add_step("screen")
    return bool(new or pairs)


def _signature(db: Database, number: int) -> Signature:
    select = "SELECT signature FROM heads JOIN anatomy USING (id, geometry) WHERE number = ?"
    return Signature.unpack(db.value(select, [number]))


def _add_descriptors(db: Database) -> None:
    """Give each new signature a head of its own."""
    new = db.column(
        "SELECT anatomy.rowid FROM rows JOIN anatomy USING (id, geometry)"
        " LEFT JOIN heads USING (id, geometry) WHERE counts AND heads.number IS NULL"
        " AND signature IS NOT NULL GROUP BY 1 ORDER BY min(rows.number)"
    )
    for start in range(0, len(new), SCANS_AT_ONCE):
        with db.transaction():
            for place in new[start : start + SCANS_AT_ONCE]:
                select = "SELECT id, geometry, signature FROM anatomy WHERE rowid = ?"
                [(*scan, packed)] = db.run(select, [place])
                descriptor = Signature.unpack(packed).descriptor
                levels = np.round(descriptor * _DESCRIPTOR_SCALE).clip(-127, 127)
                db.run(
                    "INSERT OR IGNORE INTO heads (number, head, id, geometry, descriptor)"
                    " SELECT next, next, ?, ?, ?"
                    " FROM (SELECT coalesce(max(number), 0) + 1 AS next FROM heads)",
                    [*scan, levels.astype(np.int8).tobytes()],
                )


def _descriptors(
    db: Database, numbers: Sequence[int]
) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    for start in range(0, len(numbers), SCANS_AT_ONCE):
        some = numbers[start : start + SCANS_AT_ONCE]
        select = f"SELECT descriptor FROM heads WHERE number IN ({marks(some)}) ORDER BY number"
        levels = np.frombuffer(b"".join(db.column(select, some)), np.int8)
        yield np.array(some), levels.reshape(len(some), 2, -1) / np.float32(_DESCRIPTOR_SCALE)


def _link(db: Database, number: int, others: Sequence[int], signatures: _Signatures) -> None:
    unlinked = (other for other in others if _place(db, other)[0] != _place(db, number)[0])
    for _, other in zip(range(MOST_TRIES), unlinked, strict=False):
        _join(db, number, other, match(signatures(number), signatures(other)))
    db.run("UPDATE heads SET is_linked = 1 WHERE number = ?", [number])


def _place(db: Database, number: int) -> tuple[int, int]:
    [(head, side)] = db.run("SELECT head, side FROM heads WHERE number = ?", [number])
    return head, side


def _join(db: Database, one: int, other: int, found: Match) -> None:
    """Make two heads one if they match. The earlier keeps its number, and so its name."""
    (kept, kept_side), (joining, side) = sorted(_place(db, each) for each in (one, other))
    if found in (Match.SAME, Match.MIRRORED) and kept != joining:
        flips = bool(kept_side ^ side) ^ (found is Match.MIRRORED)
        update = "UPDATE heads SET head = ?, side = side != ?, is_marked = 0 WHERE head = ?"
        db.run(update, [kept, flips, joining])


def _uncompared_pairs(db: Database) -> Iterator[tuple[int, int]]:
    """Yield the sound structural scans of one subject and class that are not linked."""
    scans = db.run(
        "SELECT subject, coalesce(scans.label, rows.label) AS class, head, heads.number"
        " FROM heads JOIN rows USING (id, geometry) JOIN scans USING (id)"
        " JOIN visits ON visits.number = visit JOIN verdicts USING (id, geometry)"
        f" WHERE counts AND class IN ({marks(STRUCTURAL)}) AND NOT rejected"
        " AND coalesce(good, code IS NOT 'flagged') ORDER BY heads.number",
        STRUCTURAL,
    )
    compared = set(db.run("SELECT one, other FROM head_pairs"))
    for alike in grouped(scans, lambda scan: scan[:2]):
        first = {head: number for *_, head, number in reversed(alike)}
        main = Counter(head for *_, head, _ in alike).most_common(MAIN_HEADS)
        pairs = {tuple(sorted((first[head], each))) for head, _ in main for each in first.values()}
        yield from sorted((one, other) for one, other in pairs - compared if one != other)
