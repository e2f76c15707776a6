"""Compare stacks with one another, to notice those that are incomplete or only a piece."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from scansift.io.dicom.completeness import is_reformatted
from scansift.io.dicom.groups import Image, ImageGroup, walk_order, without_copies
from scansift.io.dicom.index import same_plane
from scansift.io.dicom.stack import ROUNDING_MM
from scansift.records import Siblings

APART = "Other images carry on where its own end, so this may be only a part of a scan."

_CONTINUED = (
    "Its series changes midway to another echo time, matrix, plane or type of image, so this is "
    "only a part of it."
)
_SHORTER = "Slices are missing: it has {}, and another echo or component has some that it lacks."
_VARYING_REPETITION = "The repetition time varies within its series, from {:g} to {:g} ms."
_SAME_ECHO = 0.05
_SAME_REPETITION = 1.01
_UNEVEN_PASSES = 1.2  # A pass through seven slices may take longer than one through six.
_MOST_COMPARED = (
    32  # How many stacks each is compared with, so that a vast folder takes linear time.
)
_SAME_STEP, _EVEN_STEP = 0.5, 0.1
_MOST_LOST = 0.25


def compare_siblings(
    stacks: list[ImageGroup],
) -> Iterable[tuple[ImageGroup, Siblings, tuple[str, ...]]]:
    """Give each stack of a series with what the others hold, and the doubts that they raise."""
    first, *rest = sorted(stacks, key=lambda stack: stack.first.number)
    stacks, broken = [first], set()
    for stack in rest:
        if not _is_continued(last := stacks[-1], stack):
            stacks.append(stack)
        elif _differ_by_rounding(last, stack) and last not in broken:
            images = without_copies(sorted(last.images + stack.images, key=walk_order))
            stacks[-1] = ImageGroup(images, last.series)
        else:
            stacks.append(stack)
            broken |= {last, stack}
    for stack in filter(partial(_is_turned, stacks[0]), stacks):
        broken |= {stacks[0], stack}
    flat = all(same_plane(each.plane, first.plane) for each in stacks)
    siblings: Siblings = "" if len(stacks) == 1 else "contrasts" if flat else "planes"
    acquired = [each for each in stacks if siblings == "contrasts" and _counts_slices(each)]
    echoes = [each for each in stacks if flat and not is_reformatted(each.header)]
    varying = _changed_repetition(echoes)
    for stack in stacks:
        doubts = varying if stack in echoes else _changed_repetition([stack])
        if stack in broken:
            doubts = (_CONTINUED,)
        elif stack in acquired:
            doubts += _lost_slices(stack, acquired)
        yield stack, siblings, doubts


def _changed_repetition(stacks: list[ImageGroup]) -> tuple[str, ...]:
    """Notice a repetition time that varies among echoes, or within a run."""
    times = {image.repetition_ms for stack in stacks for image in stack.images} - {0}
    if len(times) < 2:
        return ()
    allowed = _SAME_REPETITION if any(stack.is_run for stack in stacks) else _UNEVEN_PASSES
    least, most = min(times), max(times)
    return (_VARYING_REPETITION.format(least, most),) if most > allowed * least else ()


def _lost_slices(stack: ImageGroup, siblings: list[ImageGroup]) -> tuple[str, ...]:
    """Notice slices that a sibling has and this stack lacks, even where their counts agree."""
    own = stack.positions
    for other in (each.positions for each in siblings):
        shares_a_grid = not own.isdisjoint(other)
        if len(other) > len(own) or (shares_a_grid and _lie_elsewhere(other - own, own)):
            return (_SHORTER.format(len(own)),)
    return ()


def _lie_elsewhere(points: set[tuple[float, ...]], others: set[tuple[float, ...]]) -> bool:
    """Tell whether any point is further from all the others than rounding explains."""
    placed = list(filter(None, others))
    nearest = (min((math.dist(it, each) for each in placed), default=0) for it in points if it)
    return any(distance > ROUNDING_MM for distance in nearest)


def _counts_slices(stack: ImageGroup) -> bool:
    """Tell a stack that has a file for each slice, and should have as many as its siblings."""
    single = bool(stack.plane) and stack.first.frames == 1
    return single and not is_reformatted(stack.header)


def _is_turned(one: ImageGroup, other: ImageGroup) -> bool:
    """Tell stacks in different planes that share positions, as those of a localizer do not."""
    planes = one.plane, other.plane
    differ = one.kind.matrix == other.kind.matrix and all(planes) and not same_plane(*planes)
    return differ and len(one.positions & other.positions) > 1


def _differ_by_rounding(one: ImageGroup, other: ImageGroup) -> bool:
    """Tell echo times that nearly agree: GE works one out for each pass through the slices."""
    echoes = one.kind.echo_ms, other.kind.echo_ms
    is_close = echoes[0] != echoes[1] and math.isclose(*echoes, rel_tol=_SAME_ECHO)
    return is_close and _alike_but_for_echo(one, other)


def _alike_but_for_echo(one: ImageGroup, other: ImageGroup) -> bool:
    return (one.kind.matrix, one.kind.component) == (other.kind.matrix, other.kind.component)


def _is_continued(one: ImageGroup, other: ImageGroup) -> bool:
    """Tell a series in which a tag changes midway from one with two echoes or components."""
    pair = one, other
    echo = one.header.get("EchoNumber")
    if echo != other.header.get("EchoNumber"):
        return False
    images = one.images + other.images
    if len({image.number for image in images}) < len(images):
        # One picture cannot be of two echo times.
        alike = bool(echo) and _alike_but_for_echo(one, other)
        return alike and len(without_copies(images)) < len(images)
    if one.kind == other.kind and one.first.is_tiled != other.first.is_tiled:
        return True  # The private tags that describe the tiles were stripped from some.
    if not same_plane(one.plane, other.plane):
        return False
    marks = [{image.frame.moment[:2] for image in stack.images} for stack in pair]
    in_turn = marks[0].isdisjoint(marks[1])
    if one.kind.component != other.kind.component:
        return in_turn and min(map(len, marks)) > 1
    if in_turn and (echo or max(map(len, marks)) > 1):
        return True
    positions = one.positions, other.positions
    if len(positions[0]) != len(positions[1]) or positions[0].isdisjoint(positions[1]):
        return True
    # Siemens' multi-echo EPI may call every echo the first.
    trusted = echo and "SIEMENS" not in one.header.get("Manufacturer", "").upper()
    repeats = len(images) > 2 * len(positions[0])
    return bool(trusted and (repeats or one.first.b_values != other.first.b_values))


def unjoined_pieces(series: list[list[ImageGroup]]) -> set[ImageGroup]:
    """Find each stack that would be larger, and still one stack, with another's images."""
    series_of = {stack: at for at, stacks in enumerate(series) for stack in stacks}
    pieces: set[ImageGroup] = set()
    for one, other in _neighbours(series_of):
        are_siblings = series_of[one] == series_of[other]
        if one.positions.isdisjoint(other.positions):
            if _fill_one_grid(one, other):
                pieces |= {one, other}
                continue
        elif are_siblings:
            continue
        images = _numbered_as_one(one, other)
        short = {each for each in (one, other) if len(each.images) < len(images)}
        # Copies of some volumes, such as those with b = 0, may be a series in their own right.
        is_extract = len(short) == 1 and one.name[0] != other.name[0]
        may_alternate = not (are_siblings or is_extract)
        if short and (_in_line(images) or (may_alternate and _are_one_run(one, other, images))):
            pieces |= short
    return pieces


def _neighbours(stacks: Iterable[ImageGroup]) -> Iterator[tuple[ImageGroup, ImageGroup]]:
    """Pair the stacks that have a link in common."""
    placed = (each for each in stacks if () not in each.positions)
    linked: defaultdict[str, list[ImageGroup]] = defaultdict(list)
    for later in sorted(placed, key=lambda stack: stack.first.number):
        earlier: set[ImageGroup] = set()
        for link in later.links.shared:
            earlier.update(linked[link][-_MOST_COMPARED:])
            linked[link].append(later)
        yield from ((each, later) for each in earlier)


def _fill_one_grid(one: ImageGroup, other: ImageGroup) -> bool:
    """Tell slices of one kind that fill one grid, whatever their numbers."""
    first, second = one.first, other.first
    if (one.kind, first.repetition_ms) != (other.kind, second.repetition_ms):
        return False
    if first.is_tiled or first.info.plane != second.info.plane:
        return False
    corners = np.array([*one.positions, *other.positions])
    steps = np.diff(corners[corners[:, np.ptp(corners, axis=0).argmax()].argsort()], axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    multiples = np.round(lengths / lengths.min())
    errors = np.linalg.norm(steps - np.outer(multiples, steps[lengths.argmin()]), axis=1)
    is_even = len(steps) > 1 and errors.max() < _EVEN_STEP * lengths.min()
    return bool(is_even and multiples.sum() - len(steps) <= _MOST_LOST * len(corners))


def _numbered_as_one(one: ImageGroup, other: ImageGroup) -> list[Image]:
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


def _are_one_run(one: ImageGroup, other: ImageGroup, images: list[Image]) -> bool:
    """Tell the volumes of one run. Two volumes alone may well be two scans, numbered on."""
    fewer, more = sorted((one.positions, other.positions), key=len)
    tiled = one.first.is_tiled and other.first.is_tiled  # Motion correction moves each.
    weighted = one.first.b_values != other.first.b_values
    is_run = tiled or (fewer <= more and (weighted or len(images) > 2 * len(more)))
    return is_run and (one.kind == other.kind or _is_continued(one, other))
