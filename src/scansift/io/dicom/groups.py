"""DICOM images while they are being sorted, and how a copy of one is known."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from scansift.io.dicom.index import Kind, Links, Part, StackInfo, interned
from scansift.io.dicom.layout import Frame, Layout, Moment
from scansift.io.grouping import grouped


class Image(NamedTuple):
    """A `Part` of a file, with what sorting needs of its layout.

    Attributes:
        file: The file's place in the walk.
        frame: The first of its frames.
    """

    file: int
    info: StackInfo
    instance: str
    layout: str
    frame: Frame
    sample: str
    b_values: frozenset[float]
    frames: int
    repetition_ms: float

    @property
    def order(self) -> tuple[Moment, int]:
        """A key that sorts images in the order of acquisition."""
        return self.frame.moment, self.frame.number

    @property
    def number(self) -> tuple[float, int]:
        """Its image and frame numbers, which no other image of a numbered series has."""
        return self.frame.moment.instance, self.frame.number

    @property
    def position(self) -> tuple[float, ...]:
        """The position of its first frame. Empty if the header gives none."""
        return tuple(self.frame.position or ())

    @property
    def place(self) -> tuple[Hashable, ...]:
        """Where and when it was acquired, whatever its image number."""
        frame, (time_point, acquisition, _, seconds) = self.frame, self.frame.moment
        where = self.position, self.info.plane, frame.number
        return *where, time_point, acquisition, seconds, frame.b_value

    @property
    def is_tiled(self) -> bool:
        """Whether it is a mosaic or a grid, which alone have a position but no plane."""
        return self.frame.position is not None and not self.info.plane

    @property
    def slot(self) -> tuple[Hashable, ...]:
        """What a copy shares with it, though times and private tags may have been stripped."""
        frame, (time_point, acquisition, instance, _) = self.frame, self.frame.moment
        if not instance:
            return self.place
        return self.position, self.info.plane, frame.number, time_point, acquisition, instance


def image_of(file: int, part: Part) -> Image:
    """Decode a part's layout, and keep what sorting needs of it."""
    layout = Layout.loads(part.layout)
    return Image(
        file,
        part.info,
        part.instance,
        part.layout,
        layout.frames[0],
        layout.storage.sample,
        interned(frozenset(frame.b_value for frame in layout.frames)),
        len(layout.frames),
        layout.stated.repetition_ms,
    )


def walk_order(image: Image) -> tuple[int, int]:
    """Give a key that sorts images as their files were found."""
    return image.file, image.frame.number


@dataclass(eq=False)
class ImageGroup:
    """Images of one kind that are known to be of one series.

    Attributes:
        series: Names for it, any of which another kind or plane of that series may share.
    """

    images: list[Image]
    series: frozenset[Hashable]

    @cached_property
    def first(self) -> Image:
        """The image that was acquired first, however the files are named."""
        return min(self.images, key=lambda image: (image.order, image.place))

    @property
    def header(self) -> dict[str, Any]:
        """The header of its first image, as `Scan.header`."""
        return self.first.info.facts.header

    @property
    def links(self) -> Links:
        """The links of its first image."""
        return self.first.info.links

    @property
    def plane(self) -> str:
        """The plane of its first image."""
        return self.first.info.plane

    @cached_property
    def positions(self) -> set[tuple[float, ...]]:
        """The position of each file's first frame."""
        return {image.position for image in self.images}

    @property
    def is_run(self) -> bool:
        """Whether it has more than one volume."""
        return len(self.images) > (1 if self.first.is_tiled else len(self.positions))

    @property
    def kind(self) -> Kind:
        """Its matrix, component and echo time."""
        return self.first.info.kind

    @property
    def name(self) -> tuple[Hashable, ...]:
        """Its series' number and description."""
        return self.header.get("SeriesNumber"), self.header.get("SeriesDescription")


def is_one_picture(images: list[Image]) -> bool:
    """Tell a single file of a single frame."""
    return len(images) == images[0].frames == 1


def without_copies(images: list[Image]) -> list[Image]:
    """Drop each image that has an earlier one's slot, and its pixels or, if recoded, its UID.

    The UID alone will not do: some anonymisers give every image the same one.
    """
    kept, seen = [], set()
    syntaxes: dict[Hashable, str] = {}
    for image in images:
        slot, syntax = image.slot, image.sample.rpartition(":")[0]
        uid = image.instance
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
    return sorted((min(pair, key=lambda image: image.order) for pair in pairs), key=walk_order)
