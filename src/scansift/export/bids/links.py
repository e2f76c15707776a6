"""Say which scans each field map and M0 scan is for, as `IntendedFor` does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from scansift.export.bids.entities import parse_name
from scansift.export.bids.names import Namesake
from scansift.export.ledger import Record

LINKING = ("epi", "phasediff", "phase1", "phase2", "fieldmap", "m0scan")
"""The suffixes whose sidecars carry the links."""

_DISTORTED = ("bold", "dwi", "asl", "sbref", "m0scan")


def links_in(records: Sequence[Record], scans: Mapping[str, Namesake]) -> dict[str, list[str]]:
    """Return the images that each of a visit's field maps and M0 scans is for.

    Args:
        scans: The same scans, by their images.
    """
    links: dict[str, list[str]] = {}
    kinds: defaultdict[object, list[str]] = defaultdict(list)
    for record in records:
        scan = scans[record.image]
        if scan.suffix not in LINKING:
            continue
        links[record.image] = []
        if scan.suffix == "m0scan":
            served = (
                each for each in records if record.id in each.needs or each.id in record.needs
            )
            links[record.image] = [e.image for e in served if scans[e.image].suffix == "asl"]
        elif record.intended_for:
            links[record.image] = [each.image for each in records if _is_meant(each, record)]
        elif own := _identifiers(scan, "B0FieldIdentifier"):
            served = (e for e in records if own & _identifiers(scans[e.image], "B0FieldSource"))
            links[record.image] = [e.image for e in served if scans[e.image].suffix in _DISTORTED]
        else:
            # The two directions of a pair, or the two phases, do not compete.
            kinds[scan.suffix, scan.own.get("dir"), scan.own.get("part")].append(record.image)
    targets = [record.image for record in records if scans[record.image].suffix in _DISTORTED]
    grids = {scans[image].grid for image in targets}
    for maps in kinds.values():
        for target in targets:
            fitting = [each for each in maps if _fits(scans[each], scans[target], grids)]
            if chosen := _closest(fitting, scans[target], scans):
                links[chosen].append(target)
    return {image: sorted(linked) for image, linked in links.items()}


def _is_meant(target: Record, field_map: Record) -> bool:
    entities, suffix = parse_name(target.image)
    meant = (parse_name(f"sub-_{each}") for each in field_map.intended_for)
    return any(suffix == kind and named.items() <= entities.items() for named, kind in meant)


def _identifiers(scan: Namesake, name: str) -> set[str]:
    stated = scan.sidecar.get(name) or []
    return set(map(str, stated if isinstance(stated, list) else [stated]))


def _fits(field_map: Namesake, target: Namesake, grids: set[object]) -> bool:
    """A new shim makes a new field. An EPI map that has some run's grid was made for those runs."""
    shims = [each.sidecar.get("ShimSetting") for each in (field_map, target)]
    for_others = field_map.suffix == "epi" and field_map.grid in grids - {target.grid}
    return not for_others and (None in shims or shims[0] == shims[1])


def _closest(maps: list[str], target: Namesake, scans: Mapping[str, Namesake]) -> str | None:
    """Take the last map before the scan, or else the first after it, if their order is known."""
    maps = [each for each in maps if scans[each].grid == target.grid] or maps
    by_order = {scans[each].order: each for each in maps}
    if not maps or len(by_order) < len(maps):
        return None
    earlier = [order for order in by_order if order <= target.order]
    return by_order[max(earlier) if earlier else min(by_order)]
