"""Make a scan's row from its embedding and header. Every entry point runs this, in the caller."""

from scansift.classes import CLASSES, MASK, NON_HEAD, PICTURE
from scansift.judge.contrast import AgentOrder
from scansift.judge.geometry import why_sparse
from scansift.judge.header import header_evidence
from scansift.judge.model import Model
from scansift.prediction import Prediction
from scansift.records import Embedding, Result, Scan, Status


def predict(embedding: Embedding, model: Model) -> Prediction:
    """Classify a scan from its pixels and geometry alone."""
    return _with_doubts(model.classifier.predict(embedding), embedding)


def judge(
    scan: Scan,
    embedding: Embedding,
    model: Model,
    *,
    pixels_only: bool = False,
    order: AgentOrder | None = None,
) -> Result:
    """Make a scan's row, from its pixels and, unless told not to, its header and names."""
    prediction = from_pixels = model.classifier.predict(embedding)
    weighing = model.classifier.weighing
    header = None if pixels_only else header_evidence(scan, embedding.volumes, weighing, order)
    # A mask bears its source's name and header, which therefore say nothing of it.
    if header and (not embedding.unfit or (embedding.is_mask and header.label == PICTURE)):
        prediction = model.classifier.with_header(from_pixels, embedding, header)
    prediction = _with_doubts(prediction, embedding)
    return Result(
        path=scan.path,
        files=len(scan.files),
        status=prediction.status,
        label=prediction.label,
        closest=prediction.closest,
        pixel_label=from_pixels.closest,
        confidence=round(prediction.confidence, 3),
        probabilities=prediction.probabilities or {prediction.closest: prediction.confidence},
        reason=prediction.with_note(" ".join(embedding.notes)).reason,
        shape=embedding.shape,
        voxel_mm=embedding.voxel_mm,
        plane=embedding.slice_plane or embedding.plane,
        stored_plane=embedding.plane,
        affine=embedding.affine,
        assumed=embedding.assumed,
        is_excerpt=embedding.is_excerpt,
        volumes=embedding.volumes,
        description=scan.description,
        header_label=header.label if header else None,
        subject=scan.subject,
        session=scan.session,
        scan=scan,
        embedding=embedding,
    )


def _with_doubts(prediction: Prediction, embedding: Embedding) -> Prediction:
    """Send a scan with faults in its files to review, unless its kind has no regular stack."""
    label, doubts = prediction.closest, " ".join(embedding.doubts)
    if prediction.status is Status.REVIEW and (sparse := why_sparse(embedding)):
        prediction = prediction.with_note(sparse)
    if label in CLASSES and CLASSES[label].any_body_part and label != MASK:
        return prediction.with_note(doubts)
    # A few slices prove that it is no head, but they are no scan to file.
    is_unfinished = embedding.is_excerpt and label != NON_HEAD
    return prediction.for_review(doubts) if doubts or is_unfinished else prediction
