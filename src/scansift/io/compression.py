"""Inflate compressed voxels to their end, which is what verifies a checksum."""

import bz2
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import deflate
from isal import igzip_lib

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.faults import CUT_SHORT

GZIP, BZIP2, ZLIB = b"\x1f\x8b\x08", b"BZh", b"\x78"
"""How each kind of stream begins."""

_INFLATERS: dict[bytes, Callable[[], Any]] = {
    GZIP: lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    ZLIB: lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB),
    BZIP2: bz2.BZ2Decompressor,
}
_INPUT_BYTES = 2**16
_OUTPUT_BYTES = 2**20
_BEST_GZIP_RATIO = 1032
_MOST_TRAILING_BYTES = 2**24  # FreeSurfer appends its command history.


class Inflated(io.RawIOBase):
    """The content of compressed streams that follow one another from where a file stands.

    As `gzip` does, and unlike Python's own readers, it ignores whatever else follows them.
    """

    def __init__(self, file: BinaryIO, kind: bytes) -> None:
        self._file, self._start, self._kind = file, file.tell(), kind
        self._inflater, self._input, self._at = _INFLATERS[kind](), b"", 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def close(self) -> None:
        self._file.close()
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Go to an offset from the start. To go back is to inflate it all again."""
        assert whence == io.SEEK_SET
        if offset < self._at:
            self._file.seek(self._start)
            self._inflater, self._input, self._at = _INFLATERS[self._kind](), b"", 0
        while self._at < offset and self._next(offset - self._at):
            pass
        return self._at

    def readinto(self, buffer: Any) -> int:
        """Fill the buffer, unless the content ends first."""
        target, filled = memoryview(buffer).cast("B"), 0
        while filled < len(target) and (chunk := self._next(len(target) - filled)):
            target[filled : (filled := filled + len(chunk))] = chunk
        return filled

    def _next(self, most: int) -> bytes:
        while not self._inflater.eof or self._next_stream():
            data, self._input = self._input, b""
            is_spent = not data and self._inflater.needs_input and not (data := self._read())
            chunk: bytes = self._inflater.decompress(data, min(most, _OUTPUT_BYTES))
            if chunk:
                self._at += len(chunk)
                return chunk
            if is_spent and not self._inflater.eof:  # ISA-L may ask for input while it has output.
                raise EOFError
        return b""

    def _next_stream(self) -> bool:
        self._input = self._input or self._inflater.unused_data + self._read()
        if self._kind == ZLIB or not self._input.startswith(self._kind):
            return False
        self._inflater = _INFLATERS[self._kind]()
        return True

    def _read(self) -> bytes:
        return self._file.read(_INPUT_BYTES)


def is_gzip(head: bytes) -> bool:
    """Tell gzip by its first bytes. A name may be wrong, as when a browser inflates a download."""
    return head.startswith(GZIP)


def packing_of(path: Path, plain_bytes: int) -> bytes | None:
    """Tell gzip and bzip2 from plain voxels, which may begin like either by chance."""
    with path.open("rb") as file:
        head = b"" if path.stat().st_size == plain_bytes else file.peek()
    return next((kind for kind in (GZIP, BZIP2) if head.startswith(kind)), None)


def open_gzip(file: Path | BinaryIO) -> io.BufferedReader:
    """Open a gzipped file with ISA-L, which is two to three times as fast as zlib."""
    return io.BufferedReader(Inflated(file.open("rb") if isinstance(file, Path) else file, GZIP))


def inflate_at_once(packed: bytes, size: int) -> bytearray | None:
    """Inflate one sound gzip stream of exactly this size, which libdeflate does faster still.

    Anything else is left to `Inflated`, which can say what is wrong with it.
    """
    try:
        content: bytearray = deflate.gzip_decompress(packed, size)
    except (deflate.DeflateError, ValueError):
        return None
    return content if len(content) == size else None


def check_claim(claimed: int, packed: int, kind: bytes = GZIP) -> None:
    """Refuse a header that claims more than its stream could hold, or than the limit."""
    if kind != BZIP2 and claimed > packed * _BEST_GZIP_RATIO:
        raise ScanError(CUT_SHORT)
    limits.check_unpacked(claimed)


def check_gzip_size(path: Path) -> None:
    """Refuse a gzipped file that unpacks past the limit, before a library reads it unchecked."""
    if path.stat().st_size * _BEST_GZIP_RATIO > limits.UNPACKED_BYTES:
        with path.open("rb") as file:
            if is_gzip(file.peek()):
                limits.check_unpacked(Inflated(file, GZIP).seek(limits.UNPACKED_BYTES + 1))


def read_to_end(stream: Inflated, expected: int) -> int:
    """Read on to the end, which should lie `expected` bytes from the start. Return the surplus."""
    end = stream.seek(expected + _MOST_TRAILING_BYTES)
    if end < expected:
        raise ScanError(CUT_SHORT)
    if stream.read(1):
        raise ScanError("The file holds far more data than its header describes.")
    return end - expected


def verify(path: Path, expected: int) -> None:
    """Prove that a file, plain or compressed, holds what its header claims.

    The formats' own libraries allocate first, and stop short of the checksum.
    """
    if kind := packing_of(path, expected):
        check_claim(expected, path.stat().st_size, kind)
        with Inflated(path.open("rb"), kind) as stream:
            read_to_end(stream, expected)
    elif path.stat().st_size < expected:
        raise ScanError(CUT_SHORT)
