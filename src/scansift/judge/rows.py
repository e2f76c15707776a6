"""From what was kept of a scan to its row. The caller runs this, for every door."""

from scansift.judge.header_label import Opinion, second_opinion
from scansift.judge.model import Model
from scansift.records import UNKNOWN, Embedding, Result, Scan, Status
from scansift.verdict import Verdict


def decide(embedding: Embedding, model: Model) -> Verdict:
    """Name a scan from its pixels and geometry alone."""
    verdict = model.classes.decide(embedding.vectors)
    if embedding.unfit:
        return Verdict(verdict.closest, 0, float("inf"), Status.UNKNOWN, embedding.unfit)
    return verdict.doubted() if embedding.doubts else verdict


def judge(scan: Scan, embedding: Embedding, model: Model, *, pixels_only: bool = False) -> Result:
    """Make a scan's row. Its header can turn `ok` into `review`, but never changes its class."""
    verdict = decide(embedding, model)
    is_unknown = verdict.status is Status.UNKNOWN
    seen = None if is_unknown else verdict.closest
    opinion = Opinion() if pixels_only else second_opinion(scan, seen)
    reasons = (verdict.reason, opinion.reason, *embedding.doubts, *embedding.notes)
    return Result(
        path=scan.path,
        files=len(scan.files),
        status=(verdict.doubted() if opinion.disagrees else verdict).status,
        label=UNKNOWN if is_unknown else verdict.closest,
        closest=verdict.closest,
        pixel_label=verdict.closest,
        confidence=round(verdict.confidence, 3),
        reason=" ".join(filter(None, reasons)) or None,
        shape=embedding.shape,
        voxel_mm=embedding.voxel_mm,
        plane=embedding.plane,
        volumes=embedding.volumes,
        description=scan.description,
        header_label=opinion.label,
        subject=scan.subject,
        session=scan.session,
        scan=scan,
        embedding=embedding,
    )
