"""Hold the stacks of one series to one another."""

import math
from collections.abc import Iterable
from functools import partial

from scansift.io.dicom.completeness import is_reformatted
from scansift.io.dicom.groups import Group, walked, without_copies
from scansift.io.dicom.index import same_plane
from scansift.io.dicom.stack import ROUNDING_MM
from scansift.records import Siblings

_CONTINUED = (
    "Its series changes midway to another echo time, matrix, plane or type of image, so this is "
    "only a part of it."
)
_SHORTER = "Slices are missing: it has {}, and another echo or component has some that it lacks."
_UNSTEADY = "The repetition time varies within its series, from {:g} to {:g} ms."
_SAME_ECHO = 0.05
_SAME_REPETITION = 1.01
_UNEVEN_PASSES = 1.2  # A pass through seven slices may take longer than one through six.


def compared(stacks: list[Group]) -> Iterable[tuple[Group, Siblings, tuple[str, ...]]]:
    """Give each stack with what its siblings hold, and the doubts that they cast on it."""
    first, *rest = sorted(stacks, key=lambda stack: stack.first.number)
    stacks, broken = [first], set()
    for stack in rest:
        if not is_continued(last := stacks[-1], stack):
            stacks.append(stack)
        elif _differ_by_rounding(last, stack) and last not in broken:
            images = without_copies(sorted(last.images + stack.images, key=walked))
            stacks[-1] = Group(images, last.series)
        else:
            stacks.append(stack)
            broken |= {last, stack}
    for stack in filter(partial(_is_turned, stacks[0]), stacks):
        broken |= {stacks[0], stack}
    flat = all(same_plane(each.first.part.plane, first.first.part.plane) for each in stacks)
    siblings: Siblings = "" if len(stacks) == 1 else "contrasts" if flat else "planes"
    acquired = [each for each in stacks if siblings == "contrasts" and _counts_slices(each)]
    echoes = [each for each in stacks if flat and not is_reformatted(each.header)]
    unsteady = _changed_repetition(echoes)
    for stack in stacks:
        doubts = unsteady if stack in echoes else _changed_repetition([stack])
        if stack in broken:
            doubts = (_CONTINUED,)
        elif stack in acquired:
            doubts += _lost_slices(stack, acquired)
        yield stack, siblings, doubts


def _changed_repetition(stacks: list[Group]) -> tuple[str, ...]:
    """Echoes share one repetition time, and a run is filed with one."""
    times = {image.repetition_ms for stack in stacks for image in stack.images} - {0}
    if len(times) < 2:
        return ()
    allowed = _SAME_REPETITION if any(stack.is_run for stack in stacks) else _UNEVEN_PASSES
    least, most = min(times), max(times)
    return (_UNSTEADY.format(least, most),) if most > allowed * least else ()


def _lost_slices(stack: Group, siblings: list[Group]) -> tuple[str, ...]:
    """Each may have lost other slices, so their counts alone can agree."""
    own = stack.positions
    for other in (each.positions for each in siblings):
        shares_a_grid = not own.isdisjoint(other)
        if len(other) > len(own) or (shares_a_grid and _lie_elsewhere(other - own, own)):
            return (_SHORTER.format(len(own)),)
    return ()


def _lie_elsewhere(points: set[tuple[float, ...]], others: set[tuple[float, ...]]) -> bool:
    """Allow for the rounding in headers."""
    placed = list(filter(None, others))
    nearest = (min((math.dist(it, each) for each in placed), default=0) for it in points if it)
    return any(distance > ROUNDING_MM for distance in nearest)


def _counts_slices(stack: Group) -> bool:
    """Tell a stack that has a file for each slice, and should have as many as its siblings."""
    single = bool(stack.first.part.plane) and stack.first.frames == 1
    return single and not is_reformatted(stack.header)


def _is_turned(one: Group, other: Group) -> bool:
    """A localizer's planes cross, so they do not begin their slices in the same places."""
    planes = one.first.part.plane, other.first.part.plane
    differ = one.kind[0] == other.kind[0] and all(planes) and not same_plane(*planes)
    return differ and len(one.positions & other.positions) > 1


def _differ_by_rounding(one: Group, other: Group) -> bool:
    """GE works out the echo time anew for each pass through the slices."""
    (*kind, echo), (*other_kind, other_echo) = one.kind, other.kind
    close = math.isclose(float(echo), float(other_echo), rel_tol=_SAME_ECHO)
    return kind == other_kind and echo != other_echo and close


def is_continued(one: Group, other: Group) -> bool:
    """Tell a series in which a tag changes midway from one with two echoes or components."""
    pair = one, other
    echo = one.header.get("EchoNumber")
    if echo != other.header.get("EchoNumber"):
        return False
    images = one.images + other.images
    if len({image.number for image in images}) < len(images):
        # One picture cannot be of two echo times.
        alike = bool(echo) and one.kind[:2] == other.kind[:2]
        return alike and len(without_copies(images)) < len(images)
    if one.kind == other.kind and one.first.is_tiled != other.first.is_tiled:
        return True  # The private tags that describe the tiles were stripped from some.
    if not same_plane(one.first.part.plane, other.first.part.plane):
        return False
    marks = [{image.frame.moment[:2] for image in stack.images} for stack in pair]
    in_turn = marks[0].isdisjoint(marks[1])
    if one.kind[1] != other.kind[1]:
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
