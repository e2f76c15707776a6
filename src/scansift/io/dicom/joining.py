"""Join the pieces of a series whose UIDs an anonymiser has renewed or blanked."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain

from scansift.io.dicom.groups import Group, grouped, is_one_picture, walked, without_copies

_FEWEST_UNNUMBERED = 3
_DENSE = 0.2  # The share of a range of image numbers that one of five echoes fills.
# What may tell apart two series whose pieces have been mixed.
_WAYS_APART: tuple[Callable[[Group], Hashable], ...] = (
    lambda group: group.links.series_time,
    lambda group: group.links.folder,
    lambda group: repr({**group.header, "DiffusionBValue": None}),
)


def rejoined(groups: list[Group], link: str) -> list[Group]:
    """Join the pieces of a series that have one link in common, though other UIDs were renewed."""

    def key(group: Group) -> Hashable:
        shared, part = getattr(group.links, link), group.first.part
        if link == "series":
            return (shared, part.kind) if shared else group
        placed = group.first.frame.position is not None
        return (shared, part.kind, group.name) if shared and placed else group

    def join(pieces: list[Group], ways: Sequence[Callable[[Group], Hashable]]) -> list[Group]:
        if len(pieces) > 1 and _interlock(pieces, link):
            images = sorted(chain.from_iterable(each.images for each in pieces), key=walked)
            name = () if link == "series" else pieces[0].name
            names = {(getattr(pieces[0].links, link), *name)}
            return [Group(images, frozenset(names).union(*(each.series for each in pieces)))]
        if len(pieces) == 1 or not ways:
            return pieces
        return [each for some in grouped(pieces, ways[0]) for each in join(some, ways[1:])]

    return [each for pieces in grouped(groups, key) for each in join(pieces, _WAYS_APART)]


def _interlock(pieces: list[Group], link: str) -> bool:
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
    # The image numbers may start again in each volume. Then the time is a second witness.
    times = {piece.links.series_time for piece in pieces if link != "start"}
    timed = len(times) == 1 and "" not in times and pieces[0].name[0] is not None
    return (timed or link == "series") and len({each[:3] for each in moments}) == len(files)
