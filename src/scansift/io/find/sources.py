"""Get back to the files of scans that were found earlier."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from scansift.errors import ScanError
from scansift.io.find.archives import is_archive
from scansift.io.find.discover import file_signature, outermost, walk
from scansift.io.find.records import File
from scansift.records import Scan

GONE = "Its files have been moved or deleted. Scan the place where they are now."


class Sources:
    """Unpacks each archive when one of its files is first asked for. Use it in a `with` block."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="scansift-")
        self.scratch = Path(self._scratch.name)
        self._archives: dict[str, dict[str, File]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def ready(self, scan: Scan) -> Scan:
        """Return the scan with files that can be opened, and with their present signatures.

        Raises:
            ScanError: One of its files is gone.
        """
        files = [self._file(origin) for origin in scan.origins]
        if not files:
            raise ScanError(GONE)
        file_signatures = tuple(file.signature for file in files)
        return replace(
            scan,
            files=tuple(file.location for file in files),
            signature=scan.signature if file_signatures == scan.file_signatures else "",
            file_signatures=file_signatures,
        )

    def _file(self, origin: str) -> File:
        outer = outermost(origin)
        if outer is None or not os.path.isfile(outer):  # noqa: PTH113 (never raises)
            raise ScanError(GONE)
        if outer not in self._archives:
            if outer == origin and not is_archive(origin):
                return File(origin, origin, origin, file_signature(Path(origin).stat()))
            members = walk([outer], self.scratch)
            self._archives[outer] = {member.origin: member for member in members}
        members_by_origin = self._archives[outer]
        file = members_by_origin.get(origin) or members_by_origin.get(outer)
        if file is None or file.problem or file.origin != origin:
            raise ScanError((file and file.problem) or GONE)
        return file
