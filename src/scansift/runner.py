"""Read many files on workers: in order, from the cache where it can, and past any bad file."""

import os
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar
from weakref import WeakSet

from scansift import io
from scansift.cache import Cache, cache_file
from scansift.errors import ScanError, ScansiftError
from scansift.records import Progress as Progress
from scansift.records import Scan, no_progress
from scansift.workers.task import Pool, Task, WorkerLostError, time_limit_s

Answer = TypeVar("Answer")

MEAN_FILES_PER_BATCH = 64
BATCHES_PER_WORKER = 3


class _Batch(NamedTuple):
    """Files or scans that are read, and cached, together."""

    items: Sequence[Any]
    name: str


class Runner:
    """Warm workers and a cache, which several threads may share. Use it in a `with` block.

    Args:
        jobs: How many worker processes to use at most. By default, one per core.
        cache: Whether to reuse and keep answers.
        scheduler: The address of a Dask scheduler, whose workers replace local ones.
    """

    def __init__(
        self,
        *,
        jobs: int | None = None,
        cache: bool = True,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise ScansiftError(f"jobs must be 1 or more, or None for all cores, not {jobs}.")
        self._jobs = jobs
        self._scheduler = scheduler
        self._time_limit_s = time_limit_s()
        self._cache = Cache(cache_file()) if cache else None
        self.progress = progress or no_progress
        self._lock = threading.Lock()
        self._started: Pool | None = None
        self._submitted: WeakSet[Future[list[Any]]] = WeakSet()
        if scheduler:
            self._pool()  # a wrong address is said at once

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._started:
            self._started.close()
        if self._cache:
            self._cache.close()

    @property
    def jobs(self) -> int:
        """How many scans are read at once."""
        return self._pool().size

    def find(
        self, paths: Iterable[object], listings: io.Listings | None = None
    ) -> AbstractContextManager[io.Found]:
        """Do as `io.find_scans` does, but read the headers on the workers."""
        return io.find_scans(paths, listings, self._identities, self.progress)

    def map(
        self,
        function: Callable[..., Answer],
        scans: Sequence[Scan],
        *arguments: Sequence[Any],
        key: str,
        returns: type[Answer] | None = None,
        stage: str | None = "Reading scans",
    ) -> Iterator[Answer | ScanError]:
        """Call a function on each scan's volume, and yield the answers in order.

        Args:
            function: Must pickle. It may carry a model: each worker is sent it once per key.
            arguments: Each holds a further argument for every scan, as in the built-in `map`.
            key: Names everything that an answer depends on, besides the scan and `READER_VERSION`.
            returns: The type of an answer. Answers are cached only if it is given.
            stage: What progress is told. With None it is told nothing.
        """
        task = Task(key, partial(_on_volume, function), self._time_limit_s)
        calls = list(zip(scans, *arguments, strict=True))
        on_disk = [_Batch([call], call[0].signature) for call in calls if call[0].image is None]
        if arguments or not all(each.name for each in on_disk):  # nothing would tell a stale answer
            returns = None
        read = self._answers(task, on_disk, returns)
        # An image may exist only in this process's memory, so it is read here and never cached.
        answers = (next(read) if c[0].image is None else [_on_image(function, c)] for c in calls)
        return self._counting(stage, answers, len(scans))

    def each(
        self, function: Callable[[Any], Answer], items: Sequence[Any], *, key: str, stage: str
    ) -> Iterator[Answer | ScanError]:
        """Do as `map` does with any items that pickle, and keep no answer."""
        task = Task(key, function, self._time_limit_s)
        batches = (_Batch([item], "") for item in items)
        return self._counting(stage, self._answers(task, batches, None), len(items))

    def finish(self) -> None:
        """Wait for the work that is under way, even if nobody will ask for its answers."""
        with self._lock:
            submitted = list(self._submitted)
        wait(submitted)

    def _submit(self, task: Task, items: Sequence[Any]) -> Future[list[Any]]:
        work = self._pool().submit(task, items)
        with self._lock:
            self._submitted.add(work)
        return work

    def _identities(self, files: Iterable[io.File]) -> Iterator[io.Identity]:
        task = Task("identities", io.identify, self._time_limit_s)
        batches = map(_file_batch, _runs_of(self._on_shared_storage(files)))
        for answer in chain.from_iterable(self._answers(task, batches, io.Identity)):
            yield io.unreadable(str(answer)) if isinstance(answer, ScanError) else answer

    def _answers(self, task: Task, batches: Iterable[_Batch], kind: Any) -> Iterator[list[Any]]:
        """Keep a bounded amount of work under way. A slow scan delays rows, not other scans."""
        cache = self._cache if kind else None
        waiting: deque[tuple[_Batch, list[Any] | Future[list[Any]]]] = deque()
        running: set[Future[list[Any]]] = set()

        def finish_first() -> list[Any]:
            batch, outcome = waiting.popleft()
            if isinstance(outcome, list):
                return outcome
            answers = self._collect(task, batch.items, outcome)
            if cache and all(map(_lasts, answers)):
                cache.put((task.key, batch.name), answers)
            return answers

        for batch in batches:
            if cache and kind and (answers := cache.get((task.key, batch.name), kind)):
                waiting.append((batch, answers))
            else:
                running.add(work := self._submit(task, batch.items))
                waiting.append((batch, work))
                if len(running) >= BATCHES_PER_WORKER * self.jobs:
                    running = wait(running, return_when=FIRST_COMPLETED).not_done
            while waiting and (isinstance(first := waiting[0][1], list) or first.done()):
                yield finish_first()
        while waiting:
            yield finish_first()

    def _collect(self, task: Task, items: Sequence[Any], work: Future[list[Any]]) -> list[Any]:
        """Wait for a batch. If it killed its worker, try its items singly to find the culprit."""
        try:
            return work.result()
        except WorkerLostError as error:
            if len(items) == 1:
                return [error]
        singles = [([item], self._submit(task, [item])) for item in items]
        return [self._collect(task, *single)[0] for single in singles]

    def _pool(self) -> Pool:
        """Start the pool on first use: a run that the cache answers never needs one."""
        with self._lock:
            if self._started is None and self._scheduler:
                from scansift.workers.cluster import ClusterPool

                self._started = ClusterPool(self._scheduler)
            elif self._started is None:
                from scansift.workers.local import LocalPool

                self._started = LocalPool(self._jobs)
            return self._started

    def _on_shared_storage(self, files: Iterable[io.File]) -> Iterator[io.File]:
        """Try one file in place and one from an archive, lest every row become an error."""
        task = Task("exists", os.path.exists, self._time_limit_s)
        untried = {True, False} if self._scheduler else set()
        for file in files:
            if file.signature and (file.location == file.origin) in untried:
                untried.remove(file.location == file.origin)
                if self._submit(task, [file.location]).result() != [True]:
                    raise ScansiftError(
                        f"The cluster's workers cannot see {file.location}. Keep the scans on "
                        "storage that they share, and for archives set TMPDIR to a folder there."
                    )
            yield file

    def _counting(
        self, stage: str | None, batches: Iterable[list[Any]], total: int
    ) -> Iterator[Any]:
        """Join the answers of batches, and report progress after each batch."""
        done = 0
        for answers in chain([[]], batches):
            if stage:
                self.progress(stage, done := done + len(answers), total)
            yield from answers


def _runs_of(files: Iterable[io.File]) -> Iterator[list[io.File]]:
    """Cut after names chosen by their hash, so that a new file changes only its own run."""
    run = []
    for file in files:
        run.append(file)
        if zlib.crc32(file.origin.encode(errors="replace")) % MEAN_FILES_PER_BATCH == 0:
            yield run
            run = []
    if run:
        yield run


def _file_batch(files: list[io.File]) -> _Batch:
    return _Batch(
        files, "\0".join([f"{each.origin}\0{each.signature}{each.problem}" for each in files])
    )


def _lasts(answer: object) -> bool:
    """A failure may pass, as when storage was briefly away, so it is never cached."""
    return not (isinstance(answer, ScanError) or io.is_unreadable(answer))


def _on_volume(function: Callable[..., Answer], call: Sequence[Any]) -> Answer:
    return function(io.open_volume(call[0]), *call[1:])


def _on_image(function: Callable[..., Answer], call: Sequence[Any]) -> Answer | ScanError:
    try:
        return function(io.image_volume(call[0].image), *call[1:])
    except ScanError as error:
        return error
