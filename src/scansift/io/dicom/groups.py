"""DICOM images while they are being sorted, and how a copy of one is known."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from sys import intern
from typing import Any, NamedTuple, TypeVar

from scansift.io.dicom.index import Links, Part
from scansift.io.dicom.layout import Frame, Layout, Moment

Item = TypeVar("Item")


class Image(NamedTuple):
    """A part of a file, with what sorting needs of its layout.

    Attributes:
        file: Its place in the walk.
        frame: The first of its frames.
    """

    file: int
    part: Part
    frame: Frame
    sample: str
    b_values: frozenset[float]
    frames: int
    repetition_ms: float

    @property
    def order(self) -> tuple[Moment, int]:
        """Sorts by acquisition."""
        return self.frame.moment, self.frame.number

    @property
    def number(self) -> tuple[float, int]:
        """Differs between any two images of a series that is numbered."""
        return self.frame.moment.instance, self.frame.number

    @property
    def position(self) -> tuple[float, ...]:
        """Its first frame's, or empty."""
        return tuple(self.frame.position or ())

    @property
    def place(self) -> tuple[Hashable, ...]:
        """Where and when it was acquired, whatever its image number."""
        frame, (time_point, acquisition, _, seconds) = self.frame, self.frame.moment
        where = self.position, self.part.plane, frame.number
        return *where, time_point, acquisition, seconds, frame.b_value

    @property
    def is_tiled(self) -> bool:
        """Only a sheet of tiles has a position and yet no plane."""
        return self.frame.position is not None and not self.part.plane

    @property
    def slot(self) -> tuple[Hashable, ...]:
        """What a copy shares with it, though times and private tags may have been stripped."""
        instance = self.frame.moment.instance
        return (*self.place[:-2], instance) if instance else self.place


def image_of(file: int, part: Part) -> Image:
    """The files of a series repeat most of their text, so each text is kept once."""
    layout = Layout.loads(part.layout)
    shared = Part._make((*map(intern, part[:4]), part.instance, intern(part.facts), part.layout))
    b_values = _once(frozenset(frame.b_value for frame in layout.frames))
    first, sample, count = layout.frames[0], layout.storage.sample, len(layout.frames)
    return Image(file, shared, first, sample, b_values, count, layout.stated.repetition_ms)


@lru_cache(maxsize=64)
def _once(b_values: frozenset[float]) -> frozenset[float]:
    return b_values


def walked(image: Image) -> tuple[int, int]:
    """Sort images as their files were found."""
    return image.file, image.frame.number


@dataclass(eq=False)
class Group:
    """Images of one kind that are known to be of one series.

    Attributes:
        series: Names for it, any of which another kind or plane of that series may share.
    """

    images: list[Image]
    series: frozenset[Hashable]

    @cached_property
    def first(self) -> Image:
        """Gives the header, which so does not depend on how the files are named."""
        return min(self.images, key=lambda image: (image.order, image.place))

    @cached_property
    def header(self) -> dict[str, Any]:
        """As `Scan.header`."""
        header: dict[str, Any] = json.loads(self.first.part.facts)["header"]
        return header

    @cached_property
    def links(self) -> Links:
        """Those of its first image."""
        return Links._make(self.first.part.links.split(" "))

    @cached_property
    def positions(self) -> set[tuple[float, ...]]:
        """Where its files begin."""
        return {image.position for image in self.images}

    @property
    def is_run(self) -> bool:
        """Tell several volumes from one."""
        return len(self.images) > (1 if self.first.is_tiled else len(self.positions))

    @property
    def kind(self) -> list[str]:
        """Its matrix, component and echo time."""
        return self.first.part.kind.split(" ")

    @property
    def name(self) -> tuple[Hashable, ...]:
        """Its series' number and description."""
        return self.header.get("SeriesNumber"), self.header.get("SeriesDescription")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Gather the items that have equal keys, keeping their order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def is_one_picture(images: list[Image]) -> bool:
    """Tell a single file of a single frame."""
    return len(images) == images[0].frames == 1


def without_copies(images: list[Image]) -> list[Image]:
    """A copy has the same slot, and the same pixels or, if recoded, the same UID.

    The UID alone will not do: some anonymisers give every image the same one.
    """
    kept, seen = [], set()
    syntaxes: dict[Hashable, str] = {}
    for image in images:
        slot, syntax = image.slot, image.sample.rpartition(":")[0]
        uid = image.part.instance
        recoded = uid and syntaxes.setdefault((slot, uid), syntax) != syntax
        if not recoded and (slot, image.sample) not in seen:
            seen.add((slot, image.sample))
            kept.append(image)
    return kept


def without_second_export(images: list[Image]) -> list[Image]:
    """Where every image is there twice, the second time under new numbers, keep the first."""
    if len({image.sample for image in images}) * 2 > len(images):
        return images
    pairs = grouped(images, lambda image: (image.place, image.sample))
    if any(len(pair) != 2 for pair in pairs):
        return images
    return sorted((min(pair, key=lambda image: image.order) for pair in pairs), key=walked)
