"""Screening's features of a catalogue's scans. No scan is read twice for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from scansift.api.arguments import Input
from scansift.cache import pack, unpack
from scansift.catalogue import Catalogue, Delivery, ScanOptions, record, reopen
from scansift.catalogue.recording import record_references
from scansift.catalogue.verdicts import store_features, stored_features
from scansift.describe import QcExtractor
from scansift.errors import ScanError, ScansiftError
from scansift.judge.model import Model
from scansift.papers.detector import Slices
from scansift.records import READER_VERSION, Result, Scan, Volume
from scansift.runner import Runner
from scansift.screening.baselines import read_slices
from scansift.screening.encoder import QcEncoder
from scansift.screening.features import VERSION, Pictures, QcFeatures, compute_features
from scansift.screening.profile import Profile
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe

Answer = TypeVar("Answer")

SCANS_AT_ONCE = 256


@dataclass
class FeatureStore:
    """Takes QC features, keeps them in a catalogue, and gives them by the numbers of its rows.

    Attributes:
        profile: The references that the features will be compared with, if they are saved ones.
        unreadable: Why a row's scan has no features.
    """

    runner: Runner
    catalogue: Catalogue
    model: Model
    recipe: ScreenRecipe
    with_pictures: bool
    profile: Profile | None = None
    unreadable: dict[int, ScanError] = field(default_factory=dict, init=False)
    _images: dict[int, Scan] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        # Another method reads for itself. The checks then only group scans and name faults.
        self.checks = self.recipe if self.recipe.method == "checks" else ScreenRecipe.load()
        self.encoder = self.profile.made_with(self.model) if self.profile else QcEncoder.shipped()
        settings = (self.encoder.digest, self.checks.size_px, self.checks.slices)
        self._key = f"{VERSION} {settings} {self.with_pictures} {READER_VERSION}"
        self._extract = partial(_packed_features, self.encoder, self.checks, self.with_pictures)

    def record(self, paths: Sequence[Input], options: ScanOptions | None = None) -> Delivery:
        """Give scans their rows, and take their features in the same read."""
        delivery = record(self.runner, self.catalogue, paths, self.model, self._with_ours(options))
        self._images |= delivery.images
        return delivery

    def record_references(self, paths: Sequence[Input]) -> Sequence[int]:
        """Do the same for references, and return the numbers under which they are kept."""
        delivery = record_references(
            self.runner, self.catalogue, paths, self.model, self._with_ours()
        )
        self._images |= delivery.images
        return delivery.numbers

    def scans(self, numbers: Sequence[int]) -> dict[int, QcScan]:
        """Return the rows that are scans, reading only those whose features are not kept yet."""
        scans = {}
        for start in range(0, len(numbers), SCANS_AT_ONCE):
            some = self.catalogue.numbered(numbers[start : start + SCANS_AT_ONCE], scans=True)
            rows = {row.number: row for row in some if row.id and row.number}
            self._take_features({n: row for n, row in rows.items() if not self._stored(n)})
            for number, row in rows.items():
                if stored := self._stored(number):
                    features = replace(unpack(stored, QcFeatures), pictures=Pictures())
                    scans[number] = QcScan.of(row, features)
        return scans

    def pictures(self, number: int) -> Pictures:
        """Return a scan's pictures, which `scans` leaves out to save memory."""
        stored = self.with_pictures and self._stored(number)
        return unpack(stored, QcFeatures).pictures if stored else Pictures()

    def slices(self, numbers: Sequence[int]) -> Iterator[Slices]:
        """Read scans as the paper's methods take them. They are too large to keep."""
        rows = list(self.catalogue.numbered(numbers, scans=True))
        function = partial(read_slices, recipe=self.recipe)
        answers = self._map(function, rows, key=f"slices {self.recipe}", stage="Scoring")
        for row, answer in zip(rows, answers, strict=True):
            if isinstance(answer, ScanError):
                raise ScansiftError(f"{row.path} could not be read again. {answer}")
            yield answer

    def _with_ours(self, options: ScanOptions | None = None) -> ScanOptions:
        extractor = QcExtractor(self._key, self._extract)
        return replace(options or ScanOptions(), thumbnails=self.with_pictures, extractor=extractor)

    def _stored(self, number: int) -> bytes | None:
        return stored_features(self.catalogue.db, number, self._key)

    def _take_features(self, rows: dict[int, Result]) -> None:
        answers = self._map(self._extract, [*rows.values()], key=self._key, returns=bytes)
        for (number, row), answer in zip(rows.items(), answers, strict=True):
            if isinstance(answer, ScanError):
                self.unreadable[number] = answer
            else:
                store_features(self.catalogue.db, row, self._key, answer)

    def _map(
        self, function: Callable[[Volume], Answer], rows: Sequence[Result], **options: Any
    ) -> Iterator[Answer | ScanError]:
        """Do as `Runner.map` does, for scans that must be opened again."""
        with reopen(rows, self.runner) as reopened:
            scans = list(map(self._images.get, (row.number or 0 for row in rows), reopened))
            ready = [each for each in scans if isinstance(each, Scan)]
            answers = self.runner.map(function, ready, **options)
            for each in scans:
                yield each if isinstance(each, ScanError) else next(answers)


def _packed_features(
    encoder: QcEncoder, recipe: ScreenRecipe, pictures: bool, volume: Volume
) -> bytes:
    return pack(compute_features(volume, encoder, recipe, pictures=pictures))
