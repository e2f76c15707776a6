"""Notice images that are missing or doubled, from the counts, numbers and times in the headers."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from scansift.io.components import components
from scansift.io.dicom.layout import Layout, Moment
from scansift.io.dicom.stack import Stack
from scansift.io.remarks import NOTHING, Remarks, doubt, note
from scansift.records import Scan

_REFORMATTED = re.compile("SECONDARY|MPR|M(N|IN)?IP|PROJECTION|REFORMAT|COMP")
_NUMBERED_AFTER_MAGNITUDE = {"phase", "real", "imaginary", "adc", "eadc"}
_EXCERPT_MM, _EXCERPT_SHARE = 40, 0.1
_SPARSE = 8  # Numbers spread more thinly than this follow some scheme, such as 1001, 2001.
_SAME_TIME = 0.05
_SAME_STEP = 0.1
_WEIGHTED = 20  # s/mm². The imaging gradients alone give less.
_DAY_S = 86_400
_PROTOCOL_BYTES = 2**19
_PROTOCOL_LINE = rb"\s*=\s*(?:0x)?(\d{1,5})\b"


def check_complete(scan: Scan, stack: Stack, layouts: Sequence[Layout], first_file: str) -> Remarks:
    """Remark on the first loss of images that the headers show, and on any doubled ones."""
    series = _Checks(scan, stack, layouts, first_file)
    remarks = series.doubled() + series.lost_numbers() + series.lost_weightings()
    if stack.affine is None or stack.remarks.doubts:  # A fault that was found explains the rest.
        return remarks
    checks = [series.lost_volumes, series.skipped_numbers]
    if scan.siblings != "planes" and not is_reformatted(scan.header):
        checks += [series.fewer_slices, series.late_start, series.fewer_volumes]
    found = [check() for check in checks]
    return remarks + next((each for each in found if each.doubts), sum(found, NOTHING))


def is_reformatted(header: Mapping[str, Any]) -> bool:
    """Tell pictures that were computed afterwards, whose header has the counts of their source."""
    return bool(_REFORMATTED.search(" ".join(header.get("ImageType", ()))))


class _Checks:
    """The numbers in a stack's headers. Each public method checks them for one fault."""

    def __init__(
        self, scan: Scan, stack: Stack, layouts: Sequence[Layout], first_file: str
    ) -> None:
        self._header, self._stack, self._layouts = scan.header, stack, layouts
        self._file = first_file
        self._image_type = scan.header.get("ImageType", ())
        self._vendor = scan.header.get("Manufacturer", "").upper()
        self._slices, self._volumes = len(stack.volumes[0]), len(stack.volumes)
        # The least of each number in each volume.
        self._starts = [
            Moment(*map(min, zip(*(each.frame.moment for each in volume), strict=True)))
            for volume in stack.volumes
        ]
        self._weighted = len({volume[0].frame.b_value for volume in stack.volumes}) > 1
        self._averaged = self._weighted and "DERIVED" in self._image_type
        numbers = sorted(each.frames[0].moment.instance for each in layouts)
        counted = 1 < len(set(numbers)) == len(numbers)
        self._numbers = numbers if counted else []
        # Echoes and phase images may share their numbers with stacks that were not given.
        self._alone = not (
            scan.siblings
            or scan.header.get("EchoNumber", 1) > 1
            or _NUMBERED_AFTER_MAGNITUDE & components(self._image_type[2:4])
        )

    def doubled(self) -> Remarks:
        """Notice volumes that are there twice, but were renumbered or differ, so are no copies."""
        if self._volumes == 1:
            return NOTHING
        frames = [volume[0].frame for volume in self._stack.volumes]
        places = {(it.moment, it.number, it.moment.instance or it.b_value) for it in frames}
        samples = [each.storage.sample for each in self._layouts]
        contents = {
            (start._replace(instance=0), *((samples[it.layout], it.frame.number) for it in volume))
            for start, volume in zip(self._starts, self._stack.volumes, strict=True)
        }
        if len(contents) < self._volumes:
            return doubt("The same volume is there more than once, under other numbers.")
        if len(places) < self._volumes:
            return doubt(
                "Images that differ have the same position, numbers and time, so they may be two "
                "scans, or volumes in no known order."
            )
        return NOTHING

    def lost_numbers(self) -> Remarks:
        """Notice images without numbers, which sort first. One alone may be number zero."""
        numbers = [each.frames[0].moment.instance for each in self._layouts]
        if self._volumes == 1 or not any(numbers) or numbers.count(0) <= numbers.count(1):
            return NOTHING
        return doubt("Some of its images have lost their numbers, so its volumes may be mixed.")

    def lost_weightings(self) -> Remarks:
        """Notice images without b-values, which sort into the wrong volumes."""
        for volume in self._stack.volumes:
            values = [each.frame.b_value for each in volume]
            if min(values) == 0 and max(values) >= _WEIGHTED:
                return doubt("Some of its images state no b-value, so its volumes may be mixed.")
        return NOTHING

    def lost_volumes(self) -> Remarks:
        """Look for a jump in anything that counts or times the volumes."""
        time_points, acquisitions, instances, _ = zip(*self._starts, strict=True)
        counters = {} if self._averaged else {"time points": time_points}
        # Diffusion images are numbered in many ways, and averaged ones leave numbers out.
        if not self._weighted:
            counters["image numbers"] = instances
        if self._header.get("Modality") == "MR" and not (self._weighted and self._numbers):
            counters["acquisition numbers"] = acquisitions
        for name, counts in counters.items():
            steps = np.diff(counts)
            if not len(steps) or steps.min() <= 0:
                continue
            by_one = name == "time points" and steps.min() < _SPARSE
            if lost := _lost(steps, 1 if by_one else steps.min()):
                at = steps.argmax()
                return _missing(lost, f"{name} jump from {counts[at]:g} to {counts[at + 1]:g}")
        return self._pause()

    def _pause(self) -> Remarks:
        repetition_s = self._header.get("RepetitionTime", 0)
        names = f"{self._image_type} {self._header.get('SeriesDescription')}".upper()
        # Labelling sequences pause after their reference volume.
        if self._volumes < 3 or self._weighted or repetition_s <= 0 or "ASL" in names:
            return NOTHING
        steps = np.diff([start.seconds for start in self._starts]) % _DAY_S
        if abs(steps.min() / repetition_s - 1) > _SAME_TIME:
            return NOTHING
        lost = _lost(steps, repetition_s)
        found = f"times show {steps.max():g} s between two volumes, at a repetition time of"
        return _missing(lost, f"{found} {repetition_s:g} s") if lost else NOTHING

    def skipped_numbers(self) -> Remarks:
        """Notice gaps in the image numbers that no other stack can have filled."""
        numbers, steps = self._numbers, np.diff(self._numbers)
        if not (self._alone and numbers) or steps.max() <= 1 or steps.mean() > _SPARSE:
            return NOTHING
        at, even = steps.argmax(), steps.min() == steps.max()
        jump = f"its image numbers jump from {numbers[at]:g} to {numbers[at + 1]:g}"
        if self._volumes > 1:
            in_step = self._starts[1].acquisition - self._starts[0].acquisition == steps[0]
            return doubt(f"Images are missing: {jump}.") if in_step or not even else NOTHING
        stated_mm, step_mm = self._layouts[0].spacing_mm[2], self._step_mm()
        if even and not stated_mm:
            return doubt(f"Slices may be missing: {jump}.")
        if not even or abs(step_mm - steps[0] * stated_mm) > _SAME_STEP * stated_mm:
            return NOTHING
        apart = f"{step_mm:.3g} mm apart, where the header says {stated_mm:.3g} mm"
        return doubt(f"Slices are missing: {jump}, and they lie {apart}.", assumed=True)

    def fewer_slices(self) -> Remarks:
        """Notice fewer slices than the header counts. Those lost from an end leave no gap."""
        slices = self._stated_slices
        if self._slices < slices:
            found = f"Slices are missing: it has {self._slices}, and its header says {slices}."
            before = self._numbers_before() % slices
            from_middle = 0 < before < slices - self._slices
            if from_middle and self._is_excerpt(slices):
                return Remarks(notes=(found,), is_excerpt=True)
            return doubt(found)
        images, stated = self._slices * self._volumes, self._layouts[0].stated.images
        # The surplus may be other volumes, or other stacks.
        more = self._volumes > 1 or not self._alone or self._slices == slices
        if images >= stated or (more and stated % self._slices == 0):
            return NOTHING
        return doubt(f"Images are missing: it has {images}, and its header says {stated}.")

    @cached_property
    def _stated_slices(self) -> int:
        first = self._layouts[0]
        if first.tiles:
            return 0
        if "SIEMENS" in self._vendor and self._header.get("Modality") == "MR":
            return first.stated.slices or _protocol_slices(self._file)
        # GE's two counts disagree where slices are interpolated or discarded.
        return min(first.stated.slices, first.stated.images or first.stated.slices)

    def late_start(self) -> Remarks:
        """Notice numbers that start neither at one nor after another echo's whole stack."""
        numbers, (time_point, acquisition, *_) = self._numbers, self._starts[0]
        by_one = [self._starts[-1][at] - self._starts[0][at] == self._volumes - 1 for at in (0, 1)]
        if self._volumes > 1 and by_one[0] and time_point > 1:
            return _missing(int(time_point) - 1, f"time points start at {time_point:g}")
        if not numbers or numbers[0] <= 1 or (numbers[0] > 100 and numbers[0] % 100 <= 1):
            return NOTHING
        before = self._numbers_before()
        later_volume = self._volumes > 1 and by_one[1] and acquisition > 1
        whole_stacks = before % (len(numbers) // self._volumes) == 0 and not later_volume
        if not before or (whole_stacks and not self._alone):
            return NOTHING
        if self._volumes == 1 and self._stated_slices >= self._slices:
            return NOTHING  # `fewer_slices` has checked the count.
        found = f"Its image numbers start at {numbers[0]:g}, so those before may be missing."
        return note(found) if self._is_excerpt() else doubt(found)

    def _numbers_before(self) -> float:
        if not self._numbers:
            return 0
        return (self._numbers[0] - 1) // min(b - a for a, b in pairwise(self._numbers))

    def _is_excerpt(self, stated_slices: int = 0) -> bool:
        """Tell a sample of a few slices, which no one would take for the whole."""
        thin = self._slices * self._step_mm() < _EXCERPT_MM
        return self._volumes == 1 and (thin or self._slices < _EXCERPT_SHARE * stated_slices)

    def fewer_volumes(self) -> Remarks:
        """Notice fewer volumes than the header counts. GE counts the plan, which is often cut."""
        stated = self._layouts[0].stated
        planned = max(stated.volumes, stated.images // self._slices * self._alone)
        if self._averaged or not 1 < self._volumes < planned:
            return NOTHING
        counts = f"it has {self._volumes}, and its header says {planned}."
        if self._vendor.startswith("GE"):
            return note(f"The run ends before its planned volumes: {counts}")
        return doubt(f"Volumes are missing, or the run was stopped early: {counts}")

    def _step_mm(self) -> float:
        assert self._stack.affine is not None
        return float(np.linalg.norm(self._stack.affine[:3, 2]))


def _lost(steps: np.ndarray, usual: float) -> int:
    """Count the steps that are left out, if each step is a whole number of usual ones."""
    multiples = np.round(steps / usual)
    if np.abs(steps / usual - multiples).max() > _SAME_STEP:
        return 0
    return int(multiples.sum()) - len(steps)


def _missing(volumes: int, sign: str) -> Remarks:
    lack = "A volume is" if volumes == 1 else f"{volumes} volumes are"
    return doubt(f"{lack} missing: its {sign}.")


def _protocol_slices(location: str) -> int:
    """Read the count from the protocol, which Siemens embeds as text in a private tag."""
    with Path(location).open("rb") as file:
        head = file.read(_PROTOCOL_BYTES)

    def value(name: bytes) -> int:
        at = head.find(name)
        found = at >= 0 and re.compile(_PROTOCOL_LINE).match(head, at + len(name))
        return int(found[1]) if found else 0

    if not (slabs := value(b"sSliceArray.lSize")):
        return 0
    match value(b"sKSpace.ucDimension"):
        case 2:
            return slabs
        case 4 if slabs == 1:  # Several slabs may overlap.
            return value(b"sKSpace.lImagesPerSlab")
    return 0
