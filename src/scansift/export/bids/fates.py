"""What has become of each row so far."""

from collections import defaultdict

from scansift.export.bids.filing import NO_PARTNER, Filer
from scansift.export.bids.held import Held
from scansift.export.ledger import Ledger, Record
from scansift.export.outcome import (
    Action,
    Exported,
    Refusal,
    after_withdrawal,
    outcome_of,
    sentences,
)
from scansift.records import Result


class Fates:
    """Settling a row also takes out of the data set whatever it no longer belongs in."""

    def __init__(self, ledger: Ledger, held: Held, filer: Filer) -> None:
        self.remarks: dict[int | None, str] = {}
        """What to say of some rows, by number, if they turn out to be present."""
        self._ledger = ledger
        self._held = held
        self._filer = filer
        self._outcomes: dict[int | None, Exported] = {}
        self._replaced: defaultdict[str | None, list[str]] = defaultdict(list)

    def is_settled(self, row: Result) -> bool:
        """Tell whether a row has an outcome."""
        return row.number in self._outcomes

    def settle(self, row: Result, outcome: Exported) -> None:
        """Give a row its outcome."""
        self._outcomes[row.number] = outcome

    def present(self, row: Result, record: Record, reason: str | None = None) -> None:
        """Settle a row whose scan stays as it is filed."""
        reason = reason or self.remarks.get(row.number)
        self.settle(row, outcome_of(row, Action.PRESENT, reason, record.image))

    def refuse(self, row: Result, refusal: Refusal) -> None:
        """Settle a row whose scan must not be in the data set."""
        self.settle(row, outcome_of(row, refusal.action, refusal.reason))
        if record := self._ledger.by_id.get(row.id or ""):
            self._filer.withdraw(record)
        if row.id and refusal.action is not Action.ERROR:
            self._held.release(row.id, has_other_copy=False)

    def replace(self, record: Record, row: Result | None) -> None:
        """Withdraw a scan, for the row that takes its place to tell of."""
        moved = self._filer.withdraw(record)
        if row:
            self._replaced[row.id].append(moved)

    def final(self, row: Result) -> Exported:
        """Return a row's outcome once the run is over. Of a scan's copies, the first tells most."""
        outcome = self._outcomes.get(row.number)
        if outcome is None:
            return outcome_of(row, Action.LEFT_OUT, "It lies in this data set already.")
        if outcome.action in (Action.FILED, Action.PRESENT) and row.id not in self._ledger.by_id:
            outcome = outcome_of(row, Action.LEFT_OUT, NO_PARTNER)
        own = self._filer.moved.pop(row.id, "") if row.id else ""
        moved, *others = self._replaced.pop(row.id, None) or [own]
        more = f"Other parts of it went too: {len(others)}." if others else None
        return after_withdrawal(outcome, sentences(moved, more))
