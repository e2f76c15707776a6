"""What a planned folder holds that its sender may not expect. Every run says it again."""

from collections.abc import Iterator, Sequence

from scansift.export.plan import Plan
from scansift.export.snapshot import Snapshot
from scansift.io.scrubbing import is_date


def cautions(plan: Plan, results: Snapshot) -> Iterator[str]:
    """Yield a warning for each kind of scan that is exported unchecked, or under a risky name."""
    if images := _faces_by_image(plan):
        yield _of_faces(list(images.values()))
    known = {row.id for row in results.rows}
    if rowless := sorted(e.image for e in plan.by_image.values() if e.id not in known):
        yield (
            f"The results have no row for {len(rowless):,} of the scans in {plan.ledger.root}, "
            f"such as {rowless[0]}. They came with other results, or their sources have left. "
            "They stay, so check that they may be sent."
        )
    exported = plan.by_id.keys() | {each.id for each in plan.outcomes.values() if each.destination}
    owners = {e.number: e.assignment for e in results.rows if e.id in exported and e.assignment}
    if people := {owners[each].person for each in results.named_by_pattern & owners.keys()}:
        yield (
            f"The table of subjects lacks {len(people):,} of the exported people, such as "
            f"{min(people)}. The pattern names them, so they go under the names in their paths. "
            "Add their rows if those are private."
        )
    if dated := sorted(filter(is_date, {each.session or "" for each in owners.values()})):
        yield (
            f"The session {dated[0]} is named by a date, which could identify its patient. "
            "Rename such sessions with --subjects."
        )


def _faces_by_image(plan: Plan) -> dict[str, bool | None]:
    """Count in the copies that wait for an answer, which have no record."""
    waiting = {each.destination: each.face for each in plan.outcomes.values() if each.destination}
    return waiting | {image: record.face for image, record in plan.by_image.items()}


def _of_faces(faces: Sequence[bool | None]) -> str:
    count, shown = len(faces) - faces.count(False), faces.count(True)
    return " ".join(
        [f"Images that may show a face: {count:,} of {len(faces):,}."]
        + [f"Of those, {shown:,} surely do."] * bool(shown)
        + ["--no-faces leaves them out."] * bool(count)
    )
