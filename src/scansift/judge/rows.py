"""From what was kept of a scan to its row. The caller runs this, for every door."""

from scansift.classes import CLASSES
from scansift.judge import geometry
from scansift.judge.combine import combine, objected, settle
from scansift.judge.header import Header, hear
from scansift.judge.labeller import Labeller
from scansift.judge.model import Model
from scansift.judge.signature import Signature
from scansift.judge.testimony import NON_HEAD
from scansift.records import UNKNOWN, Embedding, Result, Scan, Status
from scansift.verdict import Verdict

MASK = "mask"


def decide(embedding: Embedding, model: Model) -> Verdict:
    """Name a scan from its pixels and geometry alone."""
    return _with_doubts(_seen(embedding, model), embedding)


def judge(scan: Scan, embedding: Embedding, model: Model, *, pixels_only: bool = False) -> Result:
    """Make a scan's row, from its pixels and, unless told not to, its header and names."""
    verdict = seen = _seen(embedding, model)
    header = None if pixels_only else hear(scan, embedding.volumes)
    if header and not embedding.unfit:
        verdict = _heard(seen, scan, header, embedding, model)
    verdict = _with_doubts(verdict, embedding)
    return Result(
        path=scan.path,
        files=len(scan.files),
        status=verdict.status,
        label=UNKNOWN if verdict.status is Status.UNKNOWN else verdict.closest,
        closest=verdict.closest,
        pixel_label=seen.closest,
        confidence=round(verdict.confidence, 3),
        probabilities=verdict.chances or {verdict.closest: verdict.confidence},
        reason=verdict.noted(" ".join(embedding.notes)).reason,
        shape=embedding.shape,
        voxel_mm=embedding.voxel_mm,
        plane=embedding.plane,
        volumes=embedding.volumes,
        description=scan.description,
        header_label=header.label if header else None,
        subject=scan.subject,
        session=scan.session,
        scan=scan,
        embedding=embedding,
    )


def _seen(embedding: Embedding, model: Model) -> Verdict:
    classes = model.classes
    if isinstance(classes, Labeller):
        verdict = classes.verdict(classes.chances(embedding, Signature()))
    else:
        verdict = classes.decide(embedding.vectors)
        verdict = (
            verdict.doubted() if geometry.why_sparse(embedding) or embedding.colour else verdict
        )
    if not embedding.unfit:
        return verdict
    label = MASK if embedding.is_mask and MASK in model.labels else UNKNOWN
    certain = dict.fromkeys(verdict.chances, 0.0) | {label: 1.0}
    if label == MASK:
        return settle(certain, trusted=1).noted(embedding.unfit)
    return Verdict(verdict.closest, 0, float("inf"), Status.UNKNOWN, embedding.unfit, certain)


def _heard(
    seen: Verdict, scan: Scan, header: Header, embedding: Embedding, model: Model
) -> Verdict:
    classes = model.classes
    if not isinstance(classes, Labeller):  # With no chances to weigh, a header can only object.
        return objected(seen, header)
    chances = (
        classes.chances(embedding, Signature.of(scan.header)) if classes.lessons else seen.chances
    )
    named = header.label
    may_lend = named in model.labels and (
        named != geometry.LOCALIZER or geometry.could_be_localizer(embedding)
    )
    return combine(
        dict(chances),
        header,
        classes.calibration.trusted,
        vouched=classes.taught_labels,
        lent_to=named if may_lend else None,
    )


def _with_doubts(verdict: Verdict, embedding: Embedding) -> Verdict:
    """A fault in the files calls for a person, unless the scan is none that a study would use."""
    label, doubts = verdict.closest, " ".join(embedding.doubts)
    if verdict.status is Status.REVIEW and (sparse := geometry.why_sparse(embedding)):
        verdict = verdict.noted(sparse)
    is_unused = label == NON_HEAD or (label in CLASSES and CLASSES[label].any_body_part)
    return verdict.doubted(doubts) if doubts and not is_unused else verdict.noted(doubts)
