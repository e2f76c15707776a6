"""Choose the best of a visit's usable scans of one class, and say why."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from scansift.judge.variants import rules_for
from scansift.records import Result

WHOLE_BRAIN_MM = 130
"""A scan that reaches this far in every direction gains nothing by reaching further."""

_SLAB = 0.5  # of another scan's reach


class _Merit(NamedTuple):
    """Larger is better. Scans within `tolerance` of the best, as a share, are as good."""

    of: Callable[[Result], float]
    why: str
    tolerance: float = 0


def _is_original(row: Result) -> bool:
    kinds = row.scan.header.get("ImageType", ()) if row.scan else ()
    return "DERIVED" not in kinds[:1]


def _reach_mm(row: Result) -> float:
    sides = zip(row.shape or (), row.voxel_mm or (), strict=False)
    return min(WHOLE_BRAIN_MM, min((count * mm for count, mm in sides), default=0))


def _fineness(row: Result) -> float:
    size = prod(row.voxel_mm or (0,))
    return 1 / size if size > 0 else 0


def _soundness(row: Result) -> float:
    """Scans of different kinds have different thresholds. One that was not screened is at it."""
    score, threshold = getattr(row, "score", None), getattr(row, "threshold", None)
    return threshold - score if score is not None and threshold is not None else 0


def _distance(row: Result) -> int:
    return sum(rule.distance for rule in rules_for(row.variant_rules, row.label))


def _plainest(rows: Sequence[Result]) -> list[Result]:
    """Drop the variants that have a plainer scan beside them, unless that is a mere slab."""
    return [
        row
        for row in rows
        if not any(
            _distance(other) < _distance(row) and _reach_mm(other) >= _SLAB * _reach_mm(row)
            for other in (rows if row.variants else ())
        )
    ]


_MERITS = (
    _Merit(lambda row: row.good is True, "a person marked it good"),
    _Merit(lambda row: not row.stripped, "it shows the whole head, and is not stripped"),
    _Merit(lambda row: row.reviewed, "a person confirmed its class"),
    _Merit(_is_original, "it is original, and not derived from another"),
    _Merit(_reach_mm, "it covers more", 0.1),
    _Merit(lambda row: row.volumes or 1, "it has more volumes", 0.1),
    _Merit(_fineness, "its voxels are the finest", 0.05),
    _Merit(_soundness, "screening finds it the least suspect"),
)


def choose(usable: Sequence[Result]) -> tuple[Result, str]:
    """Return the best scan, and a sentence. Of equals take the first, so that it stays the same."""
    copies: dict[str, Result] = {}
    for row in sorted(usable, key=lambda row: row.duplicate_of is not None):
        copies.setdefault(row.copy_group or row.path, row)
    best, why = _best(list(copies.values()))
    return best, f"{why} It is a variant: {', '.join(best.variants)}." if best.variants else why


def _best(rows: Sequence[Result]) -> tuple[Result, str]:
    if len(rows) == 1:
        return rows[0], "It is the only usable one."
    start, left = f"It is the best of {len(rows)} usable ones", _plainest(rows)
    if len(left) == 1:
        others = dict.fromkeys(each for row in rows for each in row.variants)
        lacked = ", ".join(each for each in others if each not in left[0].variants)
        nearness = "the nearest to the plain scan" if left[0].variants else "the plain scan"
        return left[0], f"{start}: it is {nearness}, which is preferred to a variant ({lacked})."
    for merit in _MERITS:
        best = max(map(merit.of, left))
        left = [row for row in left if merit.of(row) >= best - abs(best) * merit.tolerance]
        if len(left) == 1:
            return left[0], f"{start}: {merit.why}."
    return left[0], f"It is the first of {len(left)} equally good ones."
