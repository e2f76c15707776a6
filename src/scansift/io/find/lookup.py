"""Say which of the scans that were found each path names."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from scansift.io.find.discover import StrPath, absolute, outermost
from scansift.io.find.engine import Entry, Found, find_scans
from scansift.records import Result, Scan, Status

_AFTER_SEP = chr(ord(os.sep) + 1)  # Bounds the sorted paths that lie below a folder.


@contextmanager
def scans_at(
    paths: Sequence[StrPath],
    find: Callable[[list[StrPath]], AbstractContextManager[Found]] = find_scans,
) -> Iterator[list[list[Entry]]]:
    """Give, for each path, the whole scans that it names.

    A row's path gives that row's scan, and so does any other file of its DICOM stack. A folder or
    an archive gives all that is in it. A path that leads nowhere gives an `error` row.
    """
    present = {path: origin for path in paths if outermost(origin := absolute(path))}
    with find(list(present)) as found:
        holders: dict[str, list[Entry]] = defaultdict(list)
        for entry in found.entries:
            for origin in entry.origins if isinstance(entry, Scan) else [absolute(entry.path)]:
                holders[origin].append(entry)
        holders |= {copy: holders[original] for copy, original in found.originals.items()}
        rows = {absolute(entry.path): [entry] for entry in found.entries}
        origins = sorted(holders)

        def at(origin: str) -> list[Entry]:
            first, last = (bisect_left(origins, origin + end) for end in (os.sep, _AFTER_SEP))
            below = {id(each): each for key in origins[first:last] for each in holders[key]}
            return [*(rows.get(origin) or holders.get(origin, [])), *below.values()]

        yield [at(present[path]) if path in present else [_absent(path)] for path in paths]


def _absent(path: StrPath) -> Result:
    return Result(path=os.fspath(path), status=Status.ERROR, reason="There is no such file.")
