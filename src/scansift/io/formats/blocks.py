"""Read the block of voxels that most formats hold, plain or compressed."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scansift.errors import ScanError
from scansift.io.arrays import Stored, checksum
from scansift.io.compression import GZIP, Inflated, check_claim, inflate_at_once, read_to_end
from scansift.io.faults import CUT_SHORT
from scansift.io.remarks import NOTHING, Remarks, doubt

KEPT_BYTES = 2**28

_CHUNK_BYTES = 2**22
_PADDING_BYTES = 2**12
_SURPLUS = doubt("The file holds at least a volume more than its header describes.")


class Volumes(NamedTuple):
    """An open block: a loader of each volume's bytes, and checksums of those that load slowly."""

    load: Callable[[int], Stored]
    checksums: dict[int, bytes]
    remarks: Remarks = NOTHING


@dataclass(frozen=True, slots=True)
class Block:
    """Where a scan's voxels lie.

    Attributes:
        start: Where they, or their compressed stream, begin in the file.
        packing: The kind of that stream, as `compression` names it.
        skip: How much of the stream's content precedes them.
        size: The bytes in one volume.
        run: How many of those come together before the next volume's do.
    """

    path: Path
    size: int
    volumes: int
    run: int
    start: int = 0
    packing: bytes | None = None
    skip: int = 0

    def open(self) -> Volumes:
        """Check the whole block, and hold no more of it than `KEPT_BYTES` or one volume."""
        on_disk, end = self.path.stat().st_size - self.start, self.skip + self.volumes * self.size
        if self.packing is None:
            if end > on_disk:
                raise ScanError(CUT_SHORT)
            return Volumes(self._mapped, {}, self._surplus_remarks(on_disk - end))
        check_claim(end, on_disk, self.packing)
        if self.packing == GZIP and max(end, on_disk) <= KEPT_BYTES:
            with self.path.open("rb") as file:
                file.seek(self.start)
                content = inflate_at_once(file.read(), end)
            if content is not None:
                return self.within(np.frombuffer(content, np.uint8, offset=self.skip))
        return self._consecutive() if self.run == self.size else self._interleaved()

    def within(self, content: Stored) -> Volumes:
        """Give the volumes of a block that is in memory."""
        return Volumes(lambda volume: self._by_volume(content)[:, volume].ravel(), {})

    def _surplus_remarks(self, size: int) -> Remarks:
        return _SURPLUS if size >= max(self.size, _PADDING_BYTES) else NOTHING

    def _by_volume(self, content: Stored) -> Stored:
        return content.reshape(-1, self.volumes, self.run)

    def _mapped(self, volume: int) -> Stored:
        """Map it anew for each volume, so that those already read leave memory."""
        whole = np.memmap(
            self.path, np.uint8, "r", self.start + self.skip, self.volumes * self.size
        )
        return self.within(np.asarray(whole)).load(volume)

    def _stream(self) -> Inflated:
        assert self.packing is not None
        file = self.path.open("rb")
        file.seek(self.start)
        return Inflated(file, self.packing)

    def _consecutive(self) -> Volumes:
        """Keep the first volumes. Later ones are inflated again on call."""
        count = min(self.volumes, max(1, KEPT_BYTES // self.size))

        def take(stream: Inflated, volume: int) -> Stored:
            return _take(stream, self.skip + volume * self.size, self.size)

        with self._stream() as stream:
            kept = [take(stream, volume) for volume in range(count)]
            checksums = {each: checksum(take(stream, each)) for each in range(count, self.volumes)}
            surplus = read_to_end(stream, self.skip + self.volumes * self.size)
        again = self._stream()  # It stays open, so that volumes read in order cost one pass in all.

        def load(volume: int) -> Stored:
            return kept[volume] if volume < count else take(again, volume)

        weakref.finalize(load, again.close)
        return Volumes(load, checksums, self._surplus_remarks(surplus))

    def _interleaved(self) -> Volumes:
        """Each pass through the stream gathers as many volumes as may be kept."""
        count, turn = max(1, KEPT_BYTES // self.size), self.volumes * self.run
        turns, at_once = self.size // self.run, max(1, _CHUNK_BYTES // turn)
        kept: dict[int, Stored] = {}

        def load(volume: int) -> Stored:
            first = volume - volume % count
            if first not in kept:
                kept.clear()
                some = np.empty((min(count, self.volumes - first), turns, self.run), np.uint8)
                with self._stream() as stream:
                    for at in range(0, turns, at_once):
                        size = min(at_once, turns - at) * turn
                        chunk = self._by_volume(_take(stream, self.skip + at * turn, size))
                        some[:, at : at + at_once] = chunk[:, first : first + count].swapaxes(0, 1)
                    read_to_end(stream, self.skip + self.volumes * self.size)
                kept[first] = some
            found: Stored = kept[first][volume - first].ravel()
            return found

        return Volumes(load, {})


def own_data_file(files: Sequence[str], named: str) -> Path:
    """Return the data file that a header names, which may not lead anywhere else."""
    if len(files) < 2 or Path(files[1]).name.lower() != named.removeprefix("./").lower():
        raise ScanError(
            "The header's data file is missing. It must lie beside it, under the same name with "
            ".raw, .raw.gz or .zraw."
        )
    return Path(files[1])


def _take(stream: Inflated, start: int, size: int) -> Stored:
    content = np.empty(size, np.uint8)
    if stream.seek(start) < start or stream.readinto(content) < size:
        raise ScanError(CUT_SHORT)
    return content
