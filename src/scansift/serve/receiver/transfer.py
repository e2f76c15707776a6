"""Track whether the series that one association brings are complete."""

import secrets
from dataclasses import dataclass, field

from scansift.serve.receiver.instances import Instance, SeriesFolders
from scansift.serve.receiver.spool import Cause, Gap, Spool


@dataclass
class _SeriesPart:
    """What a transfer has brought of one series.

    Attributes:
        earlier_cuts: The cuts that the series had when this transfer came to it.
    """

    earlier_cuts: set[Gap]
    files: set[str] = field(default_factory=set)
    has_new_files: bool = False


class Transfer:
    """The instances of one association. DICOM announces no count, so only its ending tells."""

    def __init__(self, spool: Spool, folders: SeriesFolders) -> None:
        self._spool, self._folders = spool, folders
        name = secrets.token_hex(8)
        self._open, self._sending, self._cut = (
            Gap(cause, name) for cause in (Cause.OPEN, Cause.SENDING, Cause.CUT)
        )
        self._parts: dict[str, _SeriesPart] = {}
        self._current: str | None = None
        self._lost_of_unknown_series: set[str] = set()

    def store(self, instance: Instance, data: bytes) -> None:
        """Keep an instance, or note its loss and raise `OSError`."""
        series, is_repeat = self._folders.assign(instance)
        part = self._switch_to(series)
        try:
            self._spool.save_gaps(series)
            file, is_new = self._spool.store(series, instance.uid, data)
        except OSError:
            self._note_missing(instance, series, is_repeat)
            raise
        part.files.add(file)
        part.has_new_files |= is_new
        self._lost_of_unknown_series.discard(instance.uid)
        arrived = [Gap(Cause.MISSING, name) for name in (instance.uid, instance.name)]
        self._spool.change_gaps(series, remove=arrived)

    def note_lost(self, instance: Instance) -> None:
        """Note an instance that is malformed or came in part."""
        if instance.series:
            self._note_missing(instance, *self._folders.assign(instance))
        else:
            self._lost_of_unknown_series.add(instance.uid)

    def end(self, *, released: bool) -> int:
        """Close the transfer, and return how many series it leaves in doubt."""
        whole = released and not self._lost_of_unknown_series
        incomplete = 0
        for series, part in self._parts.items():
            own = {self._open, self._sending}
            if whole:
                self._spool.change_gaps(series, remove=own | self._resolved_gaps(series, part))
            elif self._open in self._spool.gaps(series):  # Else another has sent it all since.
                self._spool.change_gaps(series, add=[self._cut], remove=own)
                incomplete += 1
        self._parts.clear()
        return incomplete

    def _note_missing(self, instance: Instance, series: str, is_repeat: bool) -> None:
        """Note an instance as missing, unless it only repeats one that the spool has."""
        if not is_repeat or f"{instance.uid}.dcm" not in self._spool.files(series):
            self._spool.change_gaps(series, add=[Gap(Cause.MISSING, instance.name)])

    def _switch_to(self, series: str) -> _SeriesPart:
        if self._current and self._current != series:
            self._spool.change_gaps(self._current, remove=[self._sending])
        self._current = series
        if series not in self._parts:
            cuts = {gap for gap in self._spool.gaps(series) if gap.cause is Cause.CUT}
            self._parts[series] = _SeriesPart(cuts)
        self._spool.change_gaps(series, add=[self._open, self._sending])
        return self._parts[series]

    def _resolved_gaps(self, series: str, part: _SeriesPart) -> set[Gap]:
        """Return the gaps that this transfer closed, by resending a series or by resuming it."""
        others = {gap for gap in self._spool.gaps(series) if gap.cause is not Cause.MISSING}
        others -= {self._open, self._sending}
        if others and part.files >= self._spool.files(series):
            return others
        return part.earlier_cuts if part.has_new_files else set()
