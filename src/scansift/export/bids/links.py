"""Say which scans each field map and M0 scan is for, as `IntendedFor` does."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from scansift.export.bids.dataset import as_json, read_json
from scansift.export.bids.entities import Visit, parse_name
from scansift.export.bids.names import NameCandidate
from scansift.export.ledger import Record
from scansift.export.plan import Plan
from scansift.io.grouping import by_key
from scansift.records import Result

_LINKING = ("epi", "phasediff", "phase1", "phase2", "fieldmap", "m0scan")
_DISTORTED = ("bold", "dwi", "asl", "sbref", "m0scan")
_URI = "bids::"


def plan_links(plan: Plan, rows: Sequence[Result]) -> None:
    """Bring each `IntendedFor` up to date, in the visits that these results bear on."""
    by_id = {row.id: row for row in rows}
    changed = {Visit.of(each.image) for own in plan.withdrawn.values() for each in own}
    for visit, images in by_key(sorted(plan.by_image), Visit.of).items():
        records = [plan.by_image[image] for image in images]
        is_ours = visit in changed or any(each.id in by_id for each in records)
        if is_ours and any(parse_name(image)[1] in _LINKING for image in images):
            scans = {e.image: NameCandidate.of_record(e, by_id.get(e.id), plan) for e in records}
            for image, targets in _links_in(records, scans).items():
                _relink(plan, plan.by_image[image], targets)


def _relink(plan: Plan, record: Record, targets: list[str]) -> None:
    """Change the entries that we wrote. Those that a person added or removed stay so."""
    sidecar = read_json(plan, record.files[1])
    if sidecar is None or list(record.links) == targets:
        return
    stated = sidecar.pop("IntendedFor", None) or []
    gone = {_URI + each for each in record.links if each not in targets}
    kept = [each for each in ([stated] if isinstance(stated, str) else stated) if each not in gone]
    added = [_URI + each for each in targets if each not in record.links]
    if links := list(dict.fromkeys(kept + added)):
        sidecar["IntendedFor"] = links
    plan.write(record.files[1], as_json(sidecar))
    plan.keep(replace(record, links=tuple(targets)))


def _links_in(
    records: Sequence[Record], scans: Mapping[str, NameCandidate]
) -> dict[str, list[str]]:
    """Return the images that each of a visit's field maps and M0 scans is for.

    Args:
        scans: The same scans, by their images.
    """
    links: dict[str, list[str]] = {}
    kinds: defaultdict[object, list[str]] = defaultdict(list)
    for record in records:
        scan = scans[record.image]
        if scan.suffix not in _LINKING:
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


def _identifiers(scan: NameCandidate, name: str) -> set[str]:
    stated = scan.sidecar.get(name) or []
    return set(map(str, stated if isinstance(stated, list) else [stated]))


def _fits(field_map: NameCandidate, target: NameCandidate, grids: set[object]) -> bool:
    """Tell whether a field map has a scan's shim, and was not made for other runs."""
    # An EPI map that has some run's grid was made for those runs.
    shims = [each.sidecar.get("ShimSetting") for each in (field_map, target)]
    for_others = field_map.suffix == "epi" and field_map.grid in grids - {target.grid}
    return not for_others and (None in shims or shims[0] == shims[1])


def _closest(
    maps: list[str], target: NameCandidate, scans: Mapping[str, NameCandidate]
) -> str | None:
    """Take the last map before the scan, or else the first after it, if their order is known."""
    maps = [each for each in maps if scans[each].grid == target.grid] or maps
    by_order = {scans[each].order: each for each in maps}
    if not maps or len(by_order) < len(maps):
        return None
    earlier = [order for order in by_order if order <= target.order]
    return by_order[max(earlier) if earlier else min(by_order)]
