"""Limit how many uploads run at once, and end those that are too slow."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from starlette.exceptions import HTTPException

SLOWEST_BYTES_PER_S = 16_000
LONGEST_LAG_S = 60
"""An upload is ended once it has fallen this far behind the slowest rate."""

LONGEST_LAG_WHEN_FULL_S = 2
LONGEST_LAG_WHEN_STOPPING_S = 3
RETRY = {"Retry-After": str(LONGEST_LAG_WHEN_FULL_S)}


class UploadSlot:
    """One request's slot, which tracks whether its upload keeps pace."""

    def __init__(self) -> None:
        self._now = asyncio.get_running_loop().time
        self._on_pace_until = self._now()
        self._longest_lag_s = LONGEST_LAG_S
        self._timeout: asyncio.Timeout | None = None

    @property
    def lag_s(self) -> float:
        """How many seconds the upload is behind the slowest rate. Zero once it is complete."""
        return self._now() - self._on_pace_until if self._timeout else 0

    @asynccontextmanager
    async def receiving(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` in the block if the upload lags too long or is evicted."""
        try:
            async with asyncio.timeout(LONGEST_LAG_S) as self._timeout:
                yield
        finally:
            self._timeout = None

    def received(self, size: int) -> None:
        """Count bytes. They make up for a lag, but a fast start allows no later stall."""
        self._on_pace_until = min(self._now(), self._on_pace_until + size / SLOWEST_BYTES_PER_S)
        self._end_at(self._on_pace_until + self._longest_lag_s)

    def prepare_to_stop(self) -> None:
        """From now on, allow only a short lag."""
        self._on_pace_until, self._longest_lag_s = self._now(), LONGEST_LAG_WHEN_STOPPING_S
        self.received(0)

    def evict(self) -> None:
        """End the upload now."""
        self._end_at(self._now())
        self._timeout = None

    def _end_at(self, when: float) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(when)


class UploadSlots:
    """The slots of the requests in progress. Only the event loop's thread uses them."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._taken: set[UploadSlot] = set()

    def prepare_to_stop(self) -> None:
        """Shorten the lag that uploads are allowed, so that none delays the stop."""
        for slot in self._taken:
            slot.prepare_to_stop()

    @contextmanager
    def take(self) -> Iterator[UploadSlot]:
        """Give a free slot, or else that of the upload that lags most."""
        if len(self._taken) >= self._count:
            slowest = max(self._taken, key=lambda slot: slot.lag_s)
            if slowest.lag_s < LONGEST_LAG_WHEN_FULL_S:
                raise HTTPException(503, "The server is busy. Try again shortly.", RETRY)
            slowest.evict()
            self._taken.remove(slowest)
        self._taken.add(slot := UploadSlot())
        try:
            yield slot
        finally:
            self._taken.discard(slot)
