"""From the rows of catalogues to what screening needs of them, reading no scan twice."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from scansift import io
from scansift.api.scanning import Input
from scansift.cache import pack, unpack
from scansift.catalogue import Catalogue, Delivery, record, reopen
from scansift.describe import Examination
from scansift.errors import ScanError, ScansiftError
from scansift.io.find.discover import absolute
from scansift.judge.model import Model
from scansift.judge.pixels import embed
from scansift.papers.detector import Slices
from scansift.records import Embedding, Result, Scan, Volume
from scansift.runner import Runner
from scansift.screening.baselines import read_slices
from scansift.screening.features import VERSION, Pictures, QcFeatures, examine
from scansift.screening.qc_scan import QcScan, QcScans
from scansift.screening.recipe import ScreenRecipe

Answer = TypeVar("Answer")

SCANS_AT_ONCE = 256


@dataclass
class PeerReader:
    """Takes traits, keeps them in a catalogue, and knows each scan that it has met by its id.

    Attributes:
        unreadable: Why a scan has no traits, by its id.
    """

    runner: Runner
    catalogue: Catalogue
    model: Model
    recipe: ScreenRecipe
    with_pictures: bool
    unreadable: dict[str, ScanError] = field(default_factory=dict, init=False)
    _homes: dict[str, tuple[Catalogue, int]] = field(default_factory=dict, init=False)
    _images: dict[tuple[Catalogue, str], Scan] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        # Another method reads for itself. The checks then only group scans and name faults.
        self.checks = self.recipe if self.recipe.method == "checks" else ScreenRecipe.load()
        settings = (self.model.encoder_digest, self.checks.size_px, self.checks.slices)
        self._key = f"traits {VERSION} {settings} {self.with_pictures}"
        self._examine = partial(_packed_traits, self.model, self.checks, self.with_pictures)

    def __contains__(self, scan_id: str) -> bool:
        return scan_id in self._homes

    def read(
        self, paths: Sequence[Input], into: Catalogue | None = None, **people: Any
    ) -> Delivery:
        """Record scans with their traits, in one read.

        Args:
            into: Another catalogue, for scans that are to get no row.
            people: The options of `record` that name people.
        """
        target = into or self.catalogue
        if images := [each for each in paths if io.is_image(each)]:
            with self.runner.find(images) as found:
                self._images |= {(target, each.path): each for each in found.scans}
        are_known = into is not None and any(map(self._holds, paths))
        return record(
            self.runner,
            target,
            paths,
            self.model,
            thumbnails=self.with_pictures,
            examination=None if are_known else Examination(self._key, self._examine),
            **people,
        )

    def peers(self, numbers: Sequence[int], source: Catalogue | None = None) -> list[QcScan]:
        """Return the rows that are scans, reading only those whose traits are not kept yet."""
        source, peers = source or self.catalogue, []
        for start in range(0, len(numbers), SCANS_AT_ONCE):
            rows = source.numbered(numbers[start : start + SCANS_AT_ONCE], scans=True)
            scans = [(row.id, row.number, row) for row in rows if row.id and row.number]
            for scan_id, number, _ in scans:
                self._homes.setdefault(scan_id, (source, number))
            self._take_traits([*dict.fromkeys(i for i, *_ in scans if not self._stored(i))])
            for scan_id, _, row in scans:
                if stored := self._stored(scan_id):
                    peers.append(
                        QcScan.of(row, replace(unpack(stored, QcFeatures), pictures=Pictures()))
                    )
        return peers

    def row(self, scan_id: str) -> Result:
        """Return a scan's first row."""
        source, number = self._homes[scan_id]
        return next(source.numbered([number], scans=True))

    def pictures(self, scan_id: str) -> Pictures:
        """Return a scan's pictures, which peers leave out to save memory."""
        stored = self.with_pictures and self._stored(scan_id)
        return unpack(stored, QcFeatures).pictures if stored else Pictures()

    def slices(self, peers: QcScans) -> Iterator[Slices]:
        """Read scans as the paper's methods take them. They are too large to keep."""
        ids, function = [each.id for each in peers], partial(read_slices, recipe=self.recipe)
        answers = self._map(function, ids, key=f"slices {self.recipe}", stage="Scoring")
        for scan_id, answer in zip(ids, answers, strict=True):
            if isinstance(answer, ScanError):
                raise ScansiftError(f"{self.row(scan_id).path} could not be read again. {answer}")
            yield answer

    def _holds(self, path: Input) -> bool:
        """Whether the catalogue has rows under a path, and so perhaps their traits."""
        if io.is_image(path):
            return False
        start = os.fsencode(absolute(path))
        below = "SELECT 1 FROM results WHERE substr(origin, 1, ?) = ? LIMIT 1"
        return bool(self.catalogue.query(below, [len(start), start]))

    def _stored(self, scan_id: str) -> bytes | None:
        home = self._homes[scan_id][0]
        return self.catalogue.traits(scan_id, self._key) or home.traits(scan_id, self._key)

    def _take_traits(self, ids: Sequence[str]) -> None:
        answers = self._map(self._examine, ids, key=self._key, returns=bytes)
        for scan_id, answer in zip(ids, answers, strict=True):
            if isinstance(answer, ScanError):
                self.unreadable[scan_id] = answer
                continue
            is_ours = self.catalogue.query("SELECT 1 FROM results WHERE id = ?", [scan_id])
            keeper = self.catalogue if is_ours else self._homes[scan_id][0]
            keeper.keep_traits({scan_id: answer}, self._key)

    def _map(
        self, function: Callable[[Volume], Answer], ids: Sequence[str], **options: Any
    ) -> Iterator[Answer | ScanError]:
        """Do as `Runner.map` does, for scans that must be opened again."""
        rows = [self.row(each) for each in ids]
        places = [(self._homes[each][0], row.path) for each, row in zip(ids, rows, strict=True)]
        with reopen(rows, self.runner) as reopened:
            scans = list(map(self._images.get, places, reopened))
            ready = [each for each in scans if isinstance(each, Scan)]
            answers = self.runner.map(function, ready, **options)
            for each in scans:
                yield each if isinstance(each, ScanError) else next(answers)


def _packed_traits(
    model: Model,
    recipe: ScreenRecipe,
    pictures: bool,
    volume: Volume,
    embedding: Embedding | None = None,
) -> bytes:
    embedding = embedding or embed(volume, model, all_vectors=True)
    return pack(examine(volume, embedding, model, recipe, pictures=pictures))
