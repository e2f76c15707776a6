"""What one sender's visit shows about whether its series are whole."""

import secrets
from dataclasses import dataclass, field

from scansift.serve.receiver.instances import Folders, Instance
from scansift.serve.receiver.spool import Cause, Gap, Spool


@dataclass
class _Share:
    """What a transfer has brought of one series.

    Attributes:
        earlier_cuts: Those that the series had when this transfer came to it.
    """

    earlier_cuts: set[Gap]
    files: set[str] = field(default_factory=set)
    adds: bool = False


class Transfer:
    """The instances of one association. DICOM announces no count, so only its ending tells."""

    def __init__(self, spool: Spool, folders: Folders) -> None:
        self._spool, self._folders = spool, folders
        name = secrets.token_hex(8)
        self._open, self._sending, self._cut = (
            Gap(cause, name) for cause in (Cause.OPEN, Cause.SENDING, Cause.CUT)
        )
        self._shares: dict[str, _Share] = {}
        self._current: str | None = None
        self._lost_of_unknown_series: set[str] = set()

    def store(self, instance: Instance, data: bytes) -> None:
        """Keep an instance, or note its loss and raise `OSError`."""
        series, is_repeat = self._folders.place(instance)
        share = self._turn_to(series)
        try:
            self._spool.save_gaps(series)
            file, is_new = self._spool.store(series, instance.uid, data)
        except OSError:
            self._owe(instance, series, is_repeat)
            raise
        share.files.add(file)
        share.adds |= is_new
        self._lost_of_unknown_series.discard(instance.uid)
        paid = [Gap(Cause.MISSING, name) for name in (instance.uid, instance.name)]
        self._spool.change_gaps(series, remove=paid)

    def lose(self, instance: Instance) -> None:
        """Note an instance that is malformed or came in part."""
        if instance.series:
            self._owe(instance, *self._folders.place(instance))
        else:
            self._lost_of_unknown_series.add(instance.uid)

    def end(self, *, released: bool) -> int:
        """Close the transfer, and return how many series it leaves in doubt."""
        whole = released and not self._lost_of_unknown_series
        doubted = 0
        for series, share in self._shares.items():
            own = {self._open, self._sending}
            if whole:
                self._spool.change_gaps(series, remove=own | self._mended(series, share))
            elif self._open in self._spool.gaps(series):  # Else another has sent it all since.
                self._spool.change_gaps(series, add=[self._cut], remove=own)
                doubted += 1
        self._shares.clear()
        return doubted

    def _owe(self, instance: Instance, series: str, is_repeat: bool) -> None:
        if not is_repeat or f"{instance.uid}.dcm" not in self._spool.files(series):
            self._spool.change_gaps(series, add=[Gap(Cause.MISSING, instance.name)])

    def _turn_to(self, series: str) -> _Share:
        if self._current and self._current != series:
            self._spool.change_gaps(self._current, remove=[self._sending])
        self._current = series
        if series not in self._shares:
            cuts = {gap for gap in self._spool.gaps(series) if gap.cause is Cause.CUT}
            self._shares[series] = _Share(cuts)
        self._spool.change_gaps(series, add=[self._open, self._sending])
        return self._shares[series]

    def _mended(self, series: str, share: _Share) -> set[Gap]:
        """Senders try again either from the start, or from where they were cut off."""
        others = {gap for gap in self._spool.gaps(series) if gap.cause is not Cause.MISSING}
        others -= {self._open, self._sending}
        if others and share.files >= self._spool.files(series):
            return others
        return share.earlier_cuts if share.adds else set()
