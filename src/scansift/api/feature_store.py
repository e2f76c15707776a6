"""Screening's features of a catalogue's scans. Only a flagged scan is read twice, to draw it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any, TypeVar

from scansift.api.arguments import Input
from scansift.cache import unpack
from scansift.catalogue import Catalogue, Delivery, ScanOptions, record, reopen
from scansift.catalogue.recording import record_references
from scansift.catalogue.verdicts import store_features, stored_features
from scansift.describe import Extracted, QcExtractor
from scansift.errors import ScanError, ScansiftError
from scansift.judge.model import Model
from scansift.papers.detector import Slices
from scansift.records import Result, Scan
from scansift.runner import Runner
from scansift.screening.assessment import Assessment
from scansift.screening.baselines import read_slices
from scansift.screening.features import SLICES, QcFeatures
from scansift.screening.pictures import draw
from scansift.screening.profile import Profile
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.rows import judged, screened, shot_of

Answer = TypeVar("Answer")

SCANS_AT_ONCE = 256
_SHOWN = attrgetter("fault", "worst_plane", "worst_slice", "worst_volume")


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
        former = self.profile.former_features(self.model) if self.profile else None
        self._extractor = QcExtractor(self.checks.slices or SLICES, former)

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
                    scans[number] = QcScan.of(row, unpack(stored, QcFeatures))
        return scans

    def pictures(self, flagged: Mapping[int, tuple[QcScan, Assessment]]) -> dict[int, bytes]:
        """Draw the faults of these rows, unless they were drawn before or cannot be read again."""
        kept, unseen, shots = {}, [], []
        numbers = [*flagged] if self.with_pictures else []
        for row in self.catalogue.numbered(numbers, scans=True, pictures=True):
            assert row.number is not None
            old, new = screened(row), judged(row, *flagged[row.number])
            if old.picture and _SHOWN(old) == _SHOWN(new):
                kept[row.number] = old.picture
            else:
                unseen.append(replace(row, embedding=None))
                shots.append(shot_of(row, *flagged[row.number]))
        function, key = partial(draw, size_px=self.checks.size_px), f"draw {self.checks.size_px}"
        answers = self._map(function, unseen, shots, key=key, stage="Drawing faults")
        drawn = zip((row.number or 0 for row in unseen), answers, strict=True)
        return kept | {number: each for number, each in drawn if isinstance(each, bytes)}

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
        options = options or ScanOptions()
        return replace(options, thumbnails=self.with_pictures, extractor=self._extractor)

    def _stored(self, number: int) -> bytes | None:
        return stored_features(self.catalogue.db, number, self._extractor.key)

    def _take_features(self, rows: dict[int, Result]) -> None:
        key = self._extractor.key
        answers = self._map(self._extractor, [*rows.values()], key=key, returns=Extracted)
        for (number, row), answer in zip(rows.items(), answers, strict=True):
            if isinstance(answer, ScanError):
                self.unreadable[number] = answer
            else:
                store_features(self.catalogue.db, row, key, answer)

    def _map(
        self,
        function: Callable[..., Answer],
        rows: Sequence[Result],
        *arguments: Sequence[Any],
        **options: Any,
    ) -> Iterator[Answer | ScanError]:
        """Do as `Runner.map` does, for scans that must be opened again."""
        with reopen(rows, self.runner) as reopened:
            scans = list(map(self._images.get, (row.number or 0 for row in rows), reopened))
            is_ready = [isinstance(each, Scan) for each in scans]
            ready = (list(compress(each, is_ready)) for each in (scans, *arguments))
            answers = self.runner.map(function, *ready, **options)
            for each in scans:
                yield each if isinstance(each, ScanError) else next(answers)
