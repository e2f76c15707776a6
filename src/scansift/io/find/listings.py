"""What archives were found to hold, so that an unchanged one need not be unpacked."""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping

from scansift.io.find.contents import is_unreadable
from scansift.io.find.discover import File

_WRITTEN_AT_ONCE = 256


class Listings:
    """The members of archives and their identities, in a store that the caller provides.

    Args:
        get: Gives what was put for an archive's origin, if that was under this stamp.
        put: Keeps a stamp and a listing for each origin.
    """

    def __init__(
        self,
        get: Callable[[str, str], bytes | None],
        put: Callable[[Mapping[str, tuple[str, bytes]]], None],
    ) -> None:
        self._get, self._put = get, put
        self._open: defaultdict[str, list[list[str | None]]] = defaultdict(list)
        self._whole: dict[str, tuple[str, bytes]] = {}

    def recall(self, archive: File) -> list[File] | None:
        """Return an unchanged archive's members, identified but not unpacked."""
        packed = self._get(archive.origin, archive.signature)
        return [
            archive._replace(
                path=archive.path + tail,
                origin=archive.origin + tail,
                location=archive.origin + tail,
                signature=signature,
                named=archive.named and not tail,
                identity=identity,
            )
            for tail, signature, identity in (json.loads(zlib.decompress(packed)) if packed else ())
        ] or None

    def note(self, member: File, identity: str) -> None:
        """Take note of a member. A failure may pass, so an archive with one is not remembered."""
        if member.archive is None or member.problem or is_unreadable(identity):
            return
        origin, signature, count = member.archive
        self._open[origin].append([member.origin[len(origin) :], member.signature, identity])
        if len(self._open[origin]) == count:
            members = sorted(self._open.pop(origin), key=lambda each: _place(each[1] or ""))
            self._whole[origin] = signature, zlib.compress(json.dumps(members).encode(), 1)
        if len(self._whole) == _WRITTEN_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Store the archives whose every member was noted."""
        if self._whole:
            self._put(self._whole)
            self._whole = {}


def _place(signature: str) -> list[int]:
    """A member's stamp ends with its number in each archive around it."""
    return [int(number) for number in signature.split("/")[1:]]
