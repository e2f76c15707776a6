"""From what was kept of a scan to its row. The caller runs this, for every door."""

from scansift.classes import CLASSES
from scansift.judge import geometry
from scansift.judge.combine import combine, objected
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
    # A mask bears its source's name and header, which therefore say nothing of it.
    if header and (not embedding.unfit or (embedding.is_mask and header.label == geometry.PICTURE)):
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
        if geometry.why_sparse(embedding) or embedding.colour:
            verdict = verdict.doubted()
    if not embedding.unfit:
        return verdict
    nothing = dict.fromkeys(verdict.chances, 0.0)
    if embedding.is_mask and isinstance(classes, Labeller) and MASK in nothing:
        # A page of text has few values too, but no geometry.
        picture = 0 if embedding.voxel_mm else verdict.chances.get(geometry.PICTURE, 0)
        chances = nothing | {MASK: 1 - picture, geometry.PICTURE: picture}
        return classes.verdict(chances).noted(embedding.unfit)
    certain = nothing | {UNKNOWN: 1.0}
    return Verdict(verdict.closest, 0, float("inf"), Status.UNKNOWN, embedding.unfit, certain)


def _heard(
    seen: Verdict, scan: Scan, header: Header, embedding: Embedding, model: Model
) -> Verdict:
    classes = model.classes
    if not isinstance(classes, Labeller):  # With no chances to weigh, a header can only object.
        return objected(seen, header)
    chances = dict(seen.chances)
    if classes.lessons and not embedding.unfit and any(signature := Signature.of(scan.header)):
        chances = classes.chances(embedding, signature)
    named = header.label
    may_lend = named in model.labels and (
        named != geometry.LOCALIZER or geometry.could_be_localizer(embedding)
    )
    return combine(
        chances,
        header,
        classes.calibration.trusted,
        vouched=classes.taught_labels,
        lent_to=named if may_lend else None,
    )


def _with_doubts(verdict: Verdict, embedding: Embedding) -> Verdict:
    """A fault in the files calls for a person, unless it is of a kind that has no sound stack."""
    label, doubts = verdict.closest, " ".join(embedding.doubts)
    if verdict.status is Status.REVIEW and (sparse := geometry.why_sparse(embedding)):
        verdict = verdict.noted(sparse)
    if label in CLASSES and CLASSES[label].any_body_part and label != MASK:
        return verdict.noted(doubts)
    # A few slices prove that it is no head, but they are no scan to file.
    is_unfinished = embedding.is_excerpt and label != NON_HEAD
    return verdict.doubted(doubts) if doubts or is_unfinished else verdict
