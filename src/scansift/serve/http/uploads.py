"""Stream the files of a multipart request into a folder."""

from collections import Counter
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from scansift.serve.http.slots import UploadSlot

MAX_FILES = 20_000

_MAX_NAME_BYTES = 255
_MAX_DEPTH = 32
_USAGE = "Send the scan as the multipart field `file`, as in: curl -F file=@scan.nii.gz URL"


async def save_upload(request: Request, folder: Path, max_mb: int, slot: UploadSlot) -> list[Path]:
    """Write a request's files into a folder as they arrive, and return the paths to scan.

    A part named `file` loses the folders in its name, and one named `tree` keeps them.
    Starlette's own form parser would set no limit and write every byte twice.

    Raises:
        HTTPException: The request is malformed, too large or stalled, or the disk is full.
    """
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, _USAGE)
    _check_size(int(request.headers.get("content-length", 0)), max_mb)
    parts = _PartWriter(folder)
    try:
        await _feed(parts.parser(options[b"boundary"]), request, max_mb, slot)
    except FormParserError as error:
        raise HTTPException(400, f"The body is not valid multipart data. {_USAGE}") from error
    except ClientDisconnect as error:
        raise HTTPException(400, "The client left before the upload was complete.") from error
    except TimeoutError as error:
        raise HTTPException(408, "The upload stalled, or came too slowly.") from error
    except (FileExistsError, NotADirectoryError) as error:
        raise HTTPException(422, "Two files or folders have the same name.") from error
    except OSError as error:
        raise HTTPException(507, f"The upload cannot be stored: {error.strerror}.") from error
    finally:
        with suppress(OSError):  # still open only if the upload has failed already
            parts.close_file()
    if not parts.complete:
        raise HTTPException(400, "The multipart body ends before its last boundary.")
    if not parts.paths:
        raise HTTPException(422, f"The request holds no file. {_USAGE}")
    return sorted(parts.paths, key=lambda path: (len(path.parts), path))


async def _feed(parser: MultipartParser, request: Request, max_mb: int, slot: UploadSlot) -> None:
    size = 0
    async with slot.receiving():
        async for chunk in request.stream():
            _check_size(size := size + len(chunk), max_mb)
            parser.write(chunk)
            slot.received(len(chunk))


def _check_size(size: int, max_mb: int) -> None:
    if size > max_mb * 2**20:
        raise HTTPException(413, f"The upload is over this server's limit of {max_mb} MB.")


class _PartWriter:
    """Writes the files of a multipart body, as the parser reports its parts."""

    def __init__(self, folder: Path) -> None:
        self.paths: set[Path] = set()
        self.complete = False
        self._folder = folder
        self._names: Counter[str] = Counter()
        self._header = b""
        self._disposition: dict[bytes, bytes] = {}
        self._file: BinaryIO | None = None

    def parser(self, boundary: bytes) -> MultipartParser:
        """Return a parser that reports to this writer."""
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header,
                "on_header_value": self._add_to_header,
                "on_header_end": self._end_header,
                "on_headers_finished": self._open_file,
                "on_part_data": self._write,
                "on_part_end": self.close_file,
                "on_end": lambda: setattr(self, "complete", True),
            },
        )

    def close_file(self) -> None:
        """Close the file that is being written, if there is one."""
        file, self._file = self._file, None
        if file:
            file.close()

    def _add_to_header(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _end_header(self) -> None:
        header, self._header = self._header, b""
        if header.lower().startswith(b"content-disposition"):
            self._disposition = parse_options_header(header)[1]

    def _open_file(self) -> None:
        options, self._disposition = self._disposition, {}
        field = options.get(b"name")
        if field not in (b"file", b"tree") or b"filename" not in options:
            return
        if self._names.total() == MAX_FILES:
            raise HTTPException(413, f"The upload has over {MAX_FILES:,} files. Send an archive.")
        given = PureWindowsPath(options[b"filename"].decode(errors="replace"))
        names = _safe_names(given if field == b"tree" else PureWindowsPath(given.name))
        # Series from several folders often share names such as IM0001.
        self._names[key := "/".join(names).casefold()] += 1
        root = self._folder / (f"({self._names[key]})" if self._names[key] > 1 else "")
        path = root.joinpath(*names)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("xb")
        self.paths.add(root / names[0])

    def _write(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(memoryview(data)[start:end])


def _safe_names(given: PureWindowsPath) -> tuple[str, ...]:
    """Return the parts of a client's file name, which cannot lead out of the upload's folder."""
    names = given.parts
    if (
        given.anchor
        or not 0 < len(names) <= _MAX_DEPTH
        or any(name == ".." or "\0" in name or PureWindowsPath(name).drive for name in names)
        or any(len(name.encode()) > _MAX_NAME_BYTES for name in names)
    ):
        raise HTTPException(422, "A file's name is empty, too long or not valid. Rename it.")
    return names
