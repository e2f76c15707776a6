"""Sort DICOM images into stacks."""

import json
from collections.abc import Hashable, Iterable
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from scansift.io.dicom.groups import (
    Group,
    Image,
    grouped,
    is_one_picture,
    walked,
    without_copies,
    without_second_export,
)
from scansift.io.dicom.index import same_plane
from scansift.io.dicom.joining import rejoined
from scansift.io.dicom.pieces import APART, pieces_apart
from scansift.io.dicom.siblings import compared
from scansift.io.dicom.stack import SAME_SIDE
from scansift.io.families import Families
from scansift.records import Siblings


class Sorted(NamedTuple):
    """One stack, with no copies, in the order of the walk."""

    images: list[Image]
    facts: dict[str, Any]
    siblings: Siblings
    doubts: tuple[str, ...]


def sort_into_stacks(images: Iterable[Image]) -> list[Sorted]:
    """Form stacks. An image that is in none is a copy of one that is."""
    named = grouped(images, lambda image: (image.part.series, image.part.kind))
    groups = [Group(each, frozenset([each[0].part.series])) for each in named]
    for link in ("series", "study", "frame_of_reference", "folder", "start"):
        groups = rejoined(groups, link)
    stacks = [stack for group in groups for stack in _by_plane(group)]
    judged = [list(compared(series)) for series in _by_series(stacks)]
    strays = pieces_apart([[stack for stack, *_ in series] for series in judged])
    return [
        Sorted(stack.images, _facts(stack), siblings, doubts or (APART,) * (stack in strays))
        for stack, siblings, doubts in chain.from_iterable(judged)
    ]


def _by_series(stacks: list[Group]) -> list[list[Group]]:
    """Gather the stacks that are linked by the names of their series."""
    families = Families[Hashable]()
    for stack in stacks:
        elders = set(map(families.eldest, stack.series))
        families.join(elders, under=next(iter(elders)))
    return grouped(stacks, lambda stack: families.eldest(next(iter(stack.series))))


def _by_plane(group: Group) -> list[Group]:
    """Part the planes of a localizer, but not tilted slabs or the views of a projection."""
    planes: dict[str, list[Image]] = {}
    for images in grouped(without_copies(group.images), lambda image: image.part.plane):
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
    return [Group(without_second_export(sorted(it, key=walked)), group.series) for it in stacks]


def _follows(before: list[Image], after: list[Image]) -> bool:
    singles = list(map(is_one_picture, (before, after)))
    planes = [np.array(images[0].part.plane.split(), float) for images in (before, after)]
    if not all(map(len, planes)):  # One odd picture is a key image. More have lost their tags.
        return not any(singles)
    one, other = (np.cross(plane[:3], plane[3:6]) for plane in planes)
    return all(singles) or bool(abs(one @ other) > SAME_SIDE)


def _facts(stack: Group) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads(stack.first.part.facts)
    b_values = frozenset().union(*{image.b_values for image in stack.images})
    if any(b_values):
        facts["header"]["bvals"] = sorted({round(each) for each in b_values})
    if seconds := min(image.frame.moment.seconds for image in stack.images):
        clock = f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:09.6f}"
        facts["header"]["AcquisitionTime"] = clock
    return facts
