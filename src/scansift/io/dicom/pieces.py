"""Notice the pieces of a series that could not be joined, as more than their UIDs differ."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from scansift.io.dicom.groups import Group, Image, grouped, without_copies
from scansift.io.dicom.siblings import is_continued

APART = (
    "The images of another series carry on from its own, in number and in place, so this may be "
    "only a part of a scan."
)

_REACH = 32  # How many stacks each is held to, so that a vast folder takes linear time.
_SAME_STEP = 0.5


def pieces_apart(series: list[list[Group]]) -> set[Group]:
    """Find each stack that would be larger, and still one stack, with another series' images."""
    pieces = set()
    for pair in set(_neighbours(series)):
        images = sorted(without_copies([*pair[0].images, *pair[1].images]), key=_number)
        if 2 < len(images) == len(set(map(_number, images))) and (
            _in_line(images) or _in_turn(*pair, len(images))
        ):
            pieces |= {each for each in pair if len(each.images) < len(images)}
    return pieces


def _neighbours(series: list[list[Group]]) -> Iterator[tuple[Group, Group]]:
    """Pair the stacks of a study, a frame of reference or a folder that do not each start anew."""
    owners = {stack: at for at, stacks in enumerate(series) for stack in stacks}
    placed = (each for each in chain.from_iterable(series) if () not in each.positions)
    in_order = sorted(placed, key=lambda stack: stack.first.number)
    links = [(link, stack) for stack in in_order for link in stack.links[:-1] if link]
    for linked in grouped(links, lambda each: each[0]):
        for at, (_, later) in enumerate(linked):
            for _, earlier in linked[max(at - _REACH, 0) : at]:
                one, other = earlier.first, later.first
                anew = one.number == other.number and one.sample != other.sample
                if not anew and owners[earlier] != owners[later]:
                    yield earlier, later


def _number(image: Image) -> tuple[float, int]:
    return image.number


def _in_line(images: list[Image]) -> bool:
    """Tell slices that each lie a step further for each step in their numbers."""
    counts = np.diff([image.frame.moment.instance for image in images])
    if not counts.all():
        return False
    steps = np.diff([image.frame.position or () for image in images], axis=0) / counts[:, None]
    usual = np.median(steps, axis=0)
    return bool(np.linalg.norm(steps - usual, axis=1).max() < _SAME_STEP * np.linalg.norm(usual))


def _in_turn(one: Group, other: Group, images: int) -> bool:
    """Tell the volumes of one run. Two volumes alone may well be two scans, numbered on."""
    fewer, more = sorted((one.positions, other.positions), key=len)
    tiled = one.first.is_tiled and other.first.is_tiled  # Motion correction moves each.
    weighted = one.first.b_values != other.first.b_values
    is_run = tiled or (fewer <= more and (weighted or images > 2 * len(more)))
    return is_run and (one.kind == other.kind or is_continued(one, other))
