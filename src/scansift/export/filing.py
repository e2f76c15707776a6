"""Carry scans from their sources into the data set."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from scansift.errors import ScanError
from scansift.export import nifti
from scansift.export.convert import convert
from scansift.export.dataset import HELD, Dataset, short
from scansift.export.draft import Draft, draft, place
from scansift.export.fields import GRADIENT_CORRECTION
from scansift.export.names import IMAGE_ENDING, name_all, visit_parts
from scansift.export.sheet import EVERY_MRI, Sheet
from scansift.export.voxels import Voxels
from scansift.outputs.manifest import Entry
from scansift.outputs.visits import Visit
from scansift.records import Scan

_PACKED = "packed.nii.gz"
_SCANS_PER_THREAD = 4


class Action(StrEnum):
    """What an export did with a row, or would do in a dry run."""

    FILED = "filed"
    PRESENT = "present"
    HELD = "held"
    LEFT_OUT = "left out"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Exported:
    """The fate of one row.

    Attributes:
        path: As in the results.
        destination: The image's path within the data set, if it is there.
    """

    path: str
    action: Action
    label: str | None = None
    destination: str | None = None
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    """A scan that is to be filed, and is not in the data set yet."""

    entry: Entry
    label: str
    visit: Visit
    scan: Scan
    voxels: Voxels

    @property
    def held_prefix(self) -> str:
        """What the paths of its files begin with while it is held."""
        parts = [*visit_parts(self.visit), f"id-{short(self.voxels.digest)}", ""]
        return f"{HELD}/{'_'.join(parts)}"

    @property
    def held_name(self) -> str:
        """What the sheet calls it."""
        return Path(self.held_prefix).name + place(self.label)[1]


class Filer:
    """Converts and compresses on threads. Only the calling thread writes to the data set."""

    def __init__(self, dataset: Dataset, sheet: Sheet) -> None:
        self._dataset = dataset
        self._sheet = sheet
        self._questions: list[tuple[str, str]] = []
        self._gradient_correction = sheet.answers(EVERY_MRI).get(GRADIENT_CORRECTION)

    def file(self, candidates: Sequence[Candidate], jobs: int) -> Iterator[Exported]:
        """File or hold each scan. The data set and the sheet end whole, even if interrupted."""
        try:
            for batch in _batches(candidates, _SCANS_PER_THREAD * jobs):
                with (
                    TemporaryDirectory(prefix="scansift-") as scratch,
                    ThreadPoolExecutor(jobs) as threads,
                ):
                    packs = [Path(scratch, str(number), _PACKED) for number in range(len(batch))]
                    drafts = threads.map(self._prepare, batch, packs)
                    yield from self._store(zip(batch, drafts, packs, strict=True))
        finally:
            self._dataset.finish(self._gradient_correction)
            if not self._dataset.dry_run:
                self._sheet.ask(self._questions)

    def _store(
        self, prepared: Iterable[tuple[Candidate, Draft | Exported, Path]]
    ) -> Iterator[Exported]:
        visits: defaultdict[Visit, list[tuple[Draft, Entry, Path]]] = defaultdict(list)
        for candidate, made, packed in prepared:
            if isinstance(made, Exported):
                yield made
            elif lacking := self._ask(candidate, made):
                yield self._hold(candidate, made, packed, lacking)
            else:
                visits[candidate.visit].append((made, candidate.entry, packed))

        dataset = self._dataset
        for visit, ready in visits.items():
            ready.sort(key=lambda each: _acquisition_order(each[0]))
            drafts = [made for made, _, _ in ready]
            names = name_all(visit, drafts, dataset.names_of(visit), dataset.has_image)
            for (made, entry, packed), name in zip(ready, names, strict=True):
                dataset.file(made, name, entry.stamp, packed)
                yield Exported(entry.path, Action.FILED, made.label, name.image, made.note)

    def _prepare(self, candidate: Candidate, packed: Path) -> Draft | Exported:
        packed.parent.mkdir()
        path, label = candidate.entry.path, candidate.label
        try:
            converted = convert(candidate.scan, candidate.voxels, packed.parent)
        except ScanError as error:
            return Exported(path, Action.ERROR, label, reason=str(error))
        try:
            answers = self._sheet.answers(candidate.held_name)
            made = draft(label, converted, candidate.voxels, answers)
        except ScanError as error:
            return Exported(path, Action.LEFT_OUT, label, reason=str(error))
        if not self._dataset.dry_run:
            step_s = made.sidecar.get("RepetitionTime") if len(made.shape) > 3 else None
            nifti.repack(made.image, packed, made.shape, step_s)
        return made

    def _ask(self, candidate: Candidate, made: Draft) -> list[str]:
        """Note what a scan lacks for the sheet, and return it."""
        self._questions += [(candidate.held_name, name) for name in made.missing]
        if not self._needs_gradient_correction(made):
            return list(made.missing)
        self._questions.append((EVERY_MRI, GRADIENT_CORRECTION))
        return [*made.missing, f"{GRADIENT_CORRECTION} of {EVERY_MRI}"]

    def _needs_gradient_correction(self, made: Draft) -> bool:
        """PET and MRI that does not state it cannot share a data set, so the later one waits."""
        if self._gradient_correction is not None:
            return False
        if made.folder == "pet":
            return bool(self._dataset.lacking_gradient_correction)
        return made.lacks_gradient_correction and self._dataset.has_pet

    def _hold(
        self, candidate: Candidate, made: Draft, packed: Path, lacking: list[str]
    ) -> Exported:
        image = f"{candidate.held_prefix}{made.suffix}{IMAGE_ENDING}"
        if not self._dataset.has_image(image):
            self._dataset.hold(made, candidate.held_prefix, packed)
        reason = f"BIDS requires {', '.join(lacking)}."
        return Exported(candidate.entry.path, Action.HELD, made.label, image, reason)


def _batches(candidates: Sequence[Candidate], size: int) -> Iterator[list[Candidate]]:
    """Keep visits whole, as names depend on each other. PET goes last, as it depends on the MRI."""
    for is_pet in (False, True):
        visits: defaultdict[Visit, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            if (place(candidate.label)[0] == "pet") == is_pet:
                visits[candidate.visit].append(candidate)
        batch: list[Candidate] = []
        for count, visit in enumerate(visits.values(), 1):
            batch += visit
            if len(batch) >= size or count == len(visits):
                yield batch
                batch = []


def _acquisition_order(made: Draft) -> tuple[float, str]:
    number = made.sidecar.get("SeriesNumber")
    time = str(made.sidecar.get("AcquisitionTime", ""))
    return number if isinstance(number, int | float) else 0, time
