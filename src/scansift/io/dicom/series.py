"""Sort DICOM images into stacks, joining the pieces of a series whose UIDs were renewed."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from scansift.io.acquisition import Facts
from scansift.io.dicom.groups import (
    Image,
    ImageGroup,
    is_one_picture,
    walk_order,
    without_copies,
    without_second_export,
)
from scansift.io.dicom.index import same_plane
from scansift.io.dicom.siblings import APART, compare_siblings, unjoined_pieces
from scansift.io.dicom.stack import SAME_SIDE
from scansift.io.grouping import UnionFind, grouped
from scansift.records import Siblings

_FEWEST_UNNUMBERED = 3
_DENSE = 0.2  # The share of a range of image numbers that one of five echoes fills.
# What may tell apart two series whose pieces have been mixed.
_TIE_BREAKERS: tuple[Callable[[ImageGroup], Hashable], ...] = (
    lambda group: group.links.series_time,
    lambda group: group.links.folder,
    lambda group: repr({**group.header, "DiffusionBValue": None}),
)


class SortedStack(NamedTuple):
    """One stack, with no copies, in the order of the walk."""

    images: list[Image]
    facts: Facts
    siblings: Siblings
    doubts: tuple[str, ...]


def sort_into_stacks(images: Iterable[Image]) -> list[SortedStack]:
    """Form stacks. An image that is in none is a copy of one that is."""
    named = grouped(images, lambda image: (image.info.series, image.info.kind))
    groups = [ImageGroup(each, frozenset([each[0].info.series])) for each in named]
    for link in ("series", "study", "frame_of_reference", "folder", "start"):
        groups = _join_pieces(groups, link)
    stacks = [stack for group in groups for stack in _by_plane(group)]
    compared = [list(compare_siblings(series)) for series in _by_series(stacks)]
    pieces = unjoined_pieces([[stack for stack, *_ in series] for series in compared])
    return [
        SortedStack(stack.images, _facts(stack), siblings, doubts or (APART,) * (stack in pieces))
        for stack, siblings, doubts in chain.from_iterable(compared)
    ]


def _join_pieces(groups: list[ImageGroup], link: str) -> list[ImageGroup]:
    """Join the pieces of a series that have one link in common, though other UIDs were renewed."""

    def key(group: ImageGroup) -> Hashable:
        shared = getattr(group.links, link)
        if link == "series":
            return (shared, group.kind) if shared else group
        placed = group.first.frame.position is not None
        return (shared, group.kind, group.name) if shared and placed else group

    def join(
        pieces: list[ImageGroup], tie_breakers: Sequence[Callable[[ImageGroup], Hashable]]
    ) -> list[ImageGroup]:
        if len(pieces) > 1 and _are_one_series(pieces, link):
            images = sorted(chain.from_iterable(each.images for each in pieces), key=walk_order)
            name = () if link == "series" else pieces[0].name
            names = {(getattr(pieces[0].links, link), *name)}
            return [ImageGroup(images, frozenset(names).union(*(each.series for each in pieces)))]
        if len(pieces) == 1 or not tie_breakers:
            return pieces
        return [
            each
            for some in grouped(pieces, tie_breakers[0])
            for each in join(some, tie_breakers[1:])
        ]

    return [each for pieces in grouped(groups, key) for each in join(pieces, _TIE_BREAKERS)]


def _are_one_series(pieces: list[ImageGroup], link: str) -> bool:
    """Tell the pieces of one series, where no image takes another's place, from several series."""
    images = without_copies([image for piece in pieces for image in piece.images])
    sizes = sorted(len(without_copies(piece.images)) for piece in pieces)
    if sizes[-1] >= len(images):
        # Lone copies are taken in. More that have a series UID of their own are a second row.
        return sizes[-2] < len(images) and (link == "series" or sizes[-2] == 1)
    files = list({image.file: image for image in images}.values())
    moments = [image.frame.moment for image in files]
    numbers = {moment.instance for moment in moments}
    if len(numbers) == len(files):
        dense = len(numbers) >= _DENSE * (max(numbers) - min(numbers) + 1)
        return dense or link in ("series", "study")
    if len({piece.header.get("SeriesDescription") for piece in pieces}) > 1:
        return False
    if len(pieces) >= _FEWEST_UNNUMBERED and all(is_one_picture(each.images) for each in pieces):
        return len({(each.frame.moment[:3], each.position) for each in files}) == len(files)
    # The image numbers may start again in each volume. Then the time must agree too.
    times = {piece.links.series_time for piece in pieces if link != "start"}
    timed = len(times) == 1 and "" not in times and pieces[0].name[0] is not None
    return (timed or link == "series") and len({each[:3] for each in moments}) == len(files)


def _by_series(stacks: list[ImageGroup]) -> list[list[ImageGroup]]:
    """Gather the stacks that are linked by the names of their series."""
    series = UnionFind[Hashable]()
    for stack in stacks:
        series.union(stack.series)
    return grouped(stacks, lambda stack: series.find(next(iter(stack.series))))


def _by_plane(group: ImageGroup) -> list[ImageGroup]:
    """Separate the planes of a localizer, but not tilted slabs or the views of a projection."""
    planes: dict[str, list[Image]] = {}
    for images in grouped(without_copies(group.images), lambda image: image.info.plane):
        plane = images[0].info.plane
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
    return [
        ImageGroup(without_second_export(sorted(it, key=walk_order)), group.series) for it in stacks
    ]


def _follows(before: list[Image], after: list[Image]) -> bool:
    """Tell whether the images of one plane carry on the stack of another."""
    singles = list(map(is_one_picture, (before, after)))
    planes = [np.array(images[0].info.plane.split(), float) for images in (before, after)]
    if not all(map(len, planes)):  # One odd picture is a key image. More have lost their tags.
        return not any(singles)
    one, other = (np.cross(plane[:3], plane[3:6]) for plane in planes)
    return all(singles) or bool(abs(one @ other) > SAME_SIDE)


def _facts(stack: ImageGroup) -> Facts:
    """Add to the first image's facts the b-values and the starting time of the whole stack."""
    header = dict(stack.header)
    b_values = frozenset().union(*{image.b_values for image in stack.images})
    if any(b_values):
        header["bvals"] = sorted({round(each) for each in b_values})
    if seconds := min(image.frame.moment.seconds for image in stack.images):
        clock = f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:09.6f}"
        header["AcquisitionTime"] = clock
    return Facts(header, stack.first.info.facts.patient)
