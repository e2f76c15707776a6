"""Notice the pieces of a series that could not be joined, as more than their UIDs differ."""

from collections.abc import Iterable, Iterator

import numpy as np

from scansift.io.dicom.groups import Group, Image, grouped, without_copies
from scansift.io.dicom.siblings import is_continued

APART = "Other images carry on where its own end, so this may be only a part of a scan."

_REACH = 32  # How many stacks each is held to, so that a vast folder takes linear time.
_SAME_STEP, _EVEN_STEP = 0.5, 0.1
_MOST_LOST = 0.25


def pieces_apart(series: list[list[Group]]) -> set[Group]:
    """Find each stack that would be larger, and still one stack, with another's images."""
    owners = {stack: at for at, stacks in enumerate(series) for stack in stacks}
    pieces: set[Group] = set()
    for one, other in set(_neighbours(owners)):
        are_siblings = owners[one] == owners[other]
        if one.positions.isdisjoint(other.positions):
            if _abut(one, other):
                pieces |= {one, other}
                continue
        elif are_siblings:
            continue
        images = _numbered_as_one(one, other)
        short = {each for each in (one, other) if len(each.images) < len(images)}
        # Copies of some volumes, such as those with b = 0, may be a series in their own right.
        is_extract = len(short) == 1 and one.name[0] != other.name[0]
        may_alternate = not (are_siblings or is_extract)
        if short and (_in_line(images) or (may_alternate and _in_turn(one, other, images))):
            pieces |= short
    return pieces


def _neighbours(stacks: Iterable[Group]) -> Iterator[tuple[Group, Group]]:
    """Pair the stacks that have a link in common."""
    placed = (each for each in stacks if () not in each.positions)
    in_order = sorted(placed, key=lambda stack: stack.first.number)
    links = ((link, stack) for stack in in_order for link in stack.links.shared)
    for linked in grouped(links, lambda each: each[0]):
        for at, (_, later) in enumerate(linked):
            yield from ((earlier, later) for _, earlier in linked[max(at - _REACH, 0) : at])


def _abut(one: Group, other: Group) -> bool:
    """Tell slices of one kind that fill one grid, whatever their numbers."""
    first, second = one.first, other.first
    if (one.kind, first.repetition_ms) != (other.kind, second.repetition_ms):
        return False
    if first.is_tiled or first.part.plane != second.part.plane:
        return False
    corners = np.array([*one.positions, *other.positions])
    steps = np.diff(corners[corners[:, np.ptp(corners, axis=0).argmax()].argsort()], axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    multiples = np.round(lengths / lengths.min())
    errors = np.linalg.norm(steps - np.outer(multiples, steps[lengths.argmin()]), axis=1)
    is_even = len(steps) > 1 and errors.max() < _EVEN_STEP * lengths.min()
    return bool(is_even and multiples.sum() - len(steps) <= _MOST_LOST * len(corners))


def _numbered_as_one(one: Group, other: Group) -> list[Image]:
    """Return both stacks' images in order, or none if two of them share a number."""
    if one.first.number == other.first.number and one.first.sample != other.first.sample:
        return []
    images = without_copies(one.images + other.images)
    if not 2 < len(images) == len({image.number for image in images}):
        return []
    return sorted(images, key=lambda image: image.number)


def _in_line(images: list[Image]) -> bool:
    """Tell slices that each lie a step further for each step in their numbers."""
    counts = np.diff([image.frame.moment.instance for image in images])
    if not counts.all():
        return False
    steps = np.diff([image.position for image in images], axis=0) / counts[:, None]
    usual = np.median(steps, axis=0)
    return bool(np.linalg.norm(steps - usual, axis=1).max() < _SAME_STEP * np.linalg.norm(usual))


def _in_turn(one: Group, other: Group, images: list[Image]) -> bool:
    """Tell the volumes of one run. Two volumes alone may well be two scans, numbered on."""
    fewer, more = sorted((one.positions, other.positions), key=len)
    tiled = one.first.is_tiled and other.first.is_tiled  # Motion correction moves each.
    weighted = one.first.b_values != other.first.b_values
    is_run = tiled or (fewer <= more and (weighted or len(images) > 2 * len(more)))
    return is_run and (one.kind == other.kind or is_continued(one, other))
