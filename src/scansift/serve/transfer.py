"""What one sender's visit shows about whether its series are whole."""

import secrets
from dataclasses import dataclass, field

from scansift.serve.spool import Cause, Gap, Spool, safe_name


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

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        name = secrets.token_hex(8)
        self._open, self._sending, self._cut = (
            Gap(cause, name) for cause in (Cause.OPEN, Cause.SENDING, Cause.CUT)
        )
        self._shares: dict[str, _Share] = {}
        self._current: str | None = None
        self._lost_of_unknown_series: set[str] = set()

    def store(self, series_uid: str, instance_uid: str, data: bytes) -> None:
        """Keep an instance, or raise `OSError`."""
        series, instance = safe_name(series_uid), safe_name(instance_uid)
        share = self._turn_to(series)
        self._spool.save_gaps(series)
        file, is_new = self._spool.store(series, instance, data)
        share.files.add(file)
        share.adds |= is_new
        self._lost_of_unknown_series.discard(instance)
        self._spool.change_gaps(series, remove=[Gap(Cause.MISSING, instance)])

    def lose(self, series_uid: str | None, instance_uid: str) -> None:
        """Note an instance that was refused or came in part."""
        instance = safe_name(instance_uid)
        if not series_uid:
            self._lost_of_unknown_series.add(instance)
        elif f"{instance}.dcm" not in self._spool.files(series := safe_name(series_uid)):
            self._spool.change_gaps(series, add=[Gap(Cause.MISSING, instance)])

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
