"""Sort DICOM files into stacks: by their headers, then undoing what anonymisers do to those."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from sys import intern
from typing import Any, NamedTuple, TypeVar

import numpy as np

from scansift.io.dicom.completeness import is_reformatted
from scansift.io.dicom.index import Links, Part, same_plane
from scansift.io.dicom.layout import Frame, Layout, Moment
from scansift.io.dicom.stack import SAME_SIDE
from scansift.records import Siblings

Item = TypeVar("Item")

_CONTINUED = (
    "Its series changes midway to another echo time, matrix or type of image, so this is only a "
    "part of it."
)
_SHORTER = "Slices are missing: it has {}, and another echo or component of its series has {}."
_SAME_ECHO = 0.05
_FEWEST_UNNUMBERED = 3
_DENSE = 0.2  # The share of a range of image numbers that one of five echoes fills.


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

    @property
    def order(self) -> tuple[Moment, int]:
        """Sorts by acquisition."""
        return self.frame.moment, self.frame.number

    @property
    def number(self) -> tuple[float, int]:
        """Differs between any two images of a series that is numbered."""
        return self.frame.moment.instance, self.frame.number

    @property
    def place(self) -> tuple[Hashable, ...]:
        """Where and when it was acquired, whatever its image number."""
        frame, (time_point, acquisition, _, seconds) = self.frame, self.frame.moment
        where = tuple(frame.position or ()), self.part.plane, frame.number
        return *where, time_point, acquisition, seconds, frame.b_value

    @property
    def slot(self) -> tuple[Hashable, ...]:
        """What a copy shares with it, though times and private tags may have been stripped."""
        instance = self.frame.moment.instance
        return (*self.place[:-2], instance) if instance else self.place


class Sorted(NamedTuple):
    """One stack, with no copies, in the order of the walk."""

    images: list[Image]
    facts: dict[str, Any]
    siblings: Siblings
    doubts: tuple[str, ...]


def image_of(file: int, part: Part) -> Image:
    """The files of a series repeat most of their text, so each text is kept once."""
    layout = Layout.loads(part.layout)
    shared = Part._make((*map(intern, part[:4]), part.instance, intern(part.facts), part.layout))
    b_values = _once(frozenset(frame.b_value for frame in layout.frames))
    return Image(
        file, shared, layout.frames[0], layout.storage.sample, b_values, len(layout.frames)
    )


@lru_cache(maxsize=64)
def _once(b_values: frozenset[float]) -> frozenset[float]:
    return b_values


@dataclass(eq=False)
class _Group:
    """Images of one kind that are known to be of one series.

    Attributes:
        series: Shared with the other kinds and planes of that series.
    """

    images: list[Image]
    series: Hashable

    @cached_property
    def first(self) -> Image:
        """Gives the header, which so does not depend on how the files are named."""
        return min(self.images, key=lambda image: (image.order, image.place))

    @cached_property
    def header(self) -> dict[str, Any]:
        header: dict[str, Any] = json.loads(self.first.part.facts)["header"]
        return header

    @cached_property
    def links(self) -> Links:
        return Links._make(self.first.part.links.split(" "))

    @cached_property
    def positions(self) -> set[Hashable]:
        return {image.place[0] for image in self.images}

    @property
    def kind(self) -> list[str]:
        return self.first.part.kind.split(" ")

    @property
    def name(self) -> tuple[Hashable, ...]:
        return self.header.get("SeriesNumber"), self.header.get("SeriesDescription")


def sort_into_stacks(images: Iterable[Image]) -> list[Sorted]:
    """Form stacks. An image that is in none is a copy of one that is."""
    named = _by(images, lambda image: (image.part.series, image.part.kind))
    groups = [_Group(each, each[0].part.series) for each in named]
    for link in ("series", "study", "frame_of_reference", "folder"):
        groups = _rejoined(groups, link)
    stacks = (stack for group in groups for stack in _by_plane(group))
    return list(chain.from_iterable(map(_finished, _by(stacks, lambda stack: stack.series))))


def _by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _rejoined(groups: list[_Group], link: str) -> list[_Group]:
    """Join the pieces of a series that have one link in common, though other UIDs were renewed."""

    def key(group: _Group) -> Hashable:
        shared, part = getattr(group.links, link), group.first.part
        if link == "series":
            return (shared, part.kind) if shared else group
        placed = group.first.frame.position is not None
        return (shared, part.kind, group.name) if shared and placed else group

    def join(pieces: list[_Group], ways: Sequence[Callable[[_Group], Hashable]]) -> list[_Group]:
        if len(pieces) > 1 and _interlock(pieces, link):
            images = sorted(chain.from_iterable(each.images for each in pieces), key=walked)
            name = () if link == "series" else pieces[0].name
            return [_Group(images, (getattr(pieces[0].links, link), *name))]
        if len(pieces) == 1 or not ways:
            return pieces
        return [each for some in _by(pieces, ways[0]) for each in join(some, ways[1:])]

    return [each for pieces in _by(groups, key) for each in join(pieces, _WAYS_APART)]


# What may tell apart two series whose pieces have been mixed.
_WAYS_APART: tuple[Callable[[_Group], Hashable], ...] = (
    lambda group: group.links.series_time,
    lambda group: group.links.folder,
    lambda group: repr({**group.header, "DiffusionBValue": None}),
)


def walked(image: Image) -> tuple[int, int]:
    """Sort images as their files were found."""
    return image.file, image.frame.number


def _interlock(pieces: list[_Group], link: str) -> bool:
    """Tell the pieces of one series, where no image takes another's place, from several series."""
    images = _without_copies([image for piece in pieces for image in piece.images])
    if wholes := sum(len(_without_copies(piece.images)) >= len(images) for piece in pieces):
        # Stray copies are taken in. A whole series that is there twice is a duplicate row.
        return wholes == 1
    files = list({image.file: image for image in images}.values())
    moments = [image.frame.moment for image in files]
    numbers = {moment.instance for moment in moments}
    if len(numbers) == len(files):
        return link in ("series", "study") or len(numbers) >= _DENSE * (
            max(numbers) - min(numbers) + 1
        )
    if len({piece.header.get("SeriesDescription") for piece in pieces}) > 1:
        return False
    if len(pieces) >= _FEWEST_UNNUMBERED and all(_is_one_picture(each.images) for each in pieces):
        return len({(each.frame.moment[:3], each.place[0]) for each in files}) == len(files)
    # The image numbers may start again in each volume.
    times = {piece.links.series_time for piece in pieces}
    timed = len(times) == 1 and "" not in times and pieces[0].name[0] is not None
    return (timed or link == "series") and len({each[:3] for each in moments}) == len(files)


def _is_one_picture(images: list[Image]) -> bool:
    return len(images) == images[0].frames == 1


def _without_copies(images: list[Image]) -> list[Image]:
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


def _without_second_export(images: list[Image]) -> list[Image]:
    """Where every image is there twice, the second time under new numbers, keep the first."""
    if len({image.sample for image in images}) * 2 > len(images):
        return images
    pairs = _by(images, lambda image: (image.place, image.sample))
    if any(len(pair) != 2 for pair in pairs):
        return images
    return sorted((min(pair, key=lambda image: image.order) for pair in pairs), key=walked)


def _by_plane(group: _Group) -> list[_Group]:
    """Part the planes of a localizer, but not tilted slabs or the views of a projection."""
    planes: dict[str, list[Image]] = {}
    for images in _by(_without_copies(group.images), lambda image: image.part.plane):
        plane = images[0].part.plane
        near = next((each for each in reversed(planes) if same_plane(each, plane)), plane)
        planes.setdefault(near, []).extend(images)
    ordered = sorted(planes.values(), key=lambda images: min(image.number for image in images))
    stacks, taken = [list(ordered[0])], {image.number for image in ordered[0]}
    for before, images in pairwise(ordered):
        numbers = {image.number for image in images}
        if not (taken.isdisjoint(numbers) and _follows(before, images)):
            stacks.append([])
            taken = set()
        stacks[-1] += images
        taken |= numbers
    return [_Group(_without_second_export(sorted(it, key=walked)), group.series) for it in stacks]


def _follows(before: list[Image], after: list[Image]) -> bool:
    singles = list(map(_is_one_picture, (before, after)))
    planes = [np.array(images[0].part.plane.split(), float) for images in (before, after)]
    if not all(map(len, planes)):  # One odd picture is a key image. More have lost their tags.
        return not any(singles)
    one, other = (np.cross(plane[:3], plane[3:6]) for plane in planes)
    return all(singles) or bool(abs(one @ other) > SAME_SIDE)


def _finished(stacks: list[_Group]) -> Iterable[Sorted]:
    """Describe the stacks of one series, each in the light of the others."""
    first, *rest = sorted(stacks, key=lambda stack: stack.first.number)
    stacks, broken = [first], set()
    for stack in rest:
        if not _is_continued(last := stacks[-1], stack):
            stacks.append(stack)
        elif _differ_by_rounding(last, stack) and last not in broken:
            stacks[-1] = _Group(sorted(last.images + stack.images, key=walked), last.series)
        else:
            stacks.append(stack)
            broken |= {last, stack}
    flat = all(same_plane(each.first.part.plane, first.first.part.plane) for each in stacks)
    siblings: Siblings = "" if len(stacks) == 1 else "contrasts" if flat else "planes"
    acquired = [each for each in stacks if siblings == "contrasts" and _counts_slices(each)]
    most = max((len(each.positions) for each in acquired), default=0)
    for stack in stacks:
        doubts: tuple[str, ...] = ()
        if stack in broken:
            doubts = (_CONTINUED,)
        elif stack in acquired and len(stack.positions) < most:
            doubts = (_SHORTER.format(len(stack.positions), most),)
        yield Sorted(stack.images, _facts(stack), siblings, doubts)


def _counts_slices(stack: _Group) -> bool:
    """Tell a stack that has a file for each slice, and should have as many as its siblings."""
    single = bool(stack.first.part.plane) and stack.first.frames == 1
    return single and not is_reformatted(stack.header)


def _differ_by_rounding(one: _Group, other: _Group) -> bool:
    """GE works out the echo time anew for each pass through the slices."""
    (*kind, echo), (*other_kind, other_echo) = one.kind, other.kind
    return kind == other_kind and math.isclose(float(echo), float(other_echo), rel_tol=_SAME_ECHO)


def _is_continued(one: _Group, other: _Group) -> bool:
    """Tell a series in which a tag changes midway from one with two echoes or components."""
    pair = one, other
    echo = one.header.get("EchoNumber")
    numbers = Counter(image.number for stack in pair for image in stack.images)
    if echo != other.header.get("EchoNumber") or numbers.total() > len(numbers):
        return False
    if not same_plane(one.first.part.plane, other.first.part.plane):
        return False
    marks = [{image.frame.moment[:2] for image in stack.images} for stack in pair]
    in_turn = marks[0].isdisjoint(marks[1])
    if one.kind[1] != other.kind[1]:
        return in_turn and min(map(len, marks)) > 1
    if in_turn and (echo or max(map(len, marks)) > 1):
        return True
    positions = one.positions, other.positions
    if len(positions[0]) != len(positions[1]) or (
        len(positions[0]) > 1 and positions[0].isdisjoint(positions[1])
    ):
        return True
    # Siemens' multi-echo EPI may call every echo the first.
    trusted = echo and "SIEMENS" not in one.header.get("Manufacturer", "").upper()
    repeats = len(one.images) + len(other.images) > 2 * len(positions[0])
    return bool(trusted and (repeats or one.first.b_values != other.first.b_values))


def _facts(stack: _Group) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(stack.first.part.facts)
    b_values = frozenset().union(*{image.b_values for image in stack.images})
    if any(b_values):
        facts["header"]["bvals"] = sorted({round(each) for each in b_values})
    if seconds := min(image.frame.moment.seconds for image in stack.images):
        clock = f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:09.6f}"
        facts["header"]["AcquisitionTime"] = clock
    return facts
