"""Turn a scan's pixels into an embedding. Workers run this."""

import hashlib
from dataclasses import replace

from scansift.judge.model import Model
from scansift.records import Embedding, Volume


def embed(
    volume: Volume, model: Model, *, thumbnails: bool = False, all_vectors: bool = False
) -> Embedding:
    """Read and prepare a scan's slices, and run the model's networks on them.

    Args:
        all_vectors: Whether to encode the slices that were not needed to classify it, too.
    """
    # Imported here, since a caller that only judges has no use for Pillow.
    from scansift.prep import orient
    from scansift.prep.prepare import prepare

    prepared = prepare(volume, model.recipe.slices)
    spacing = orient.voxel_mm(volume)
    return replace(
        model.classifier.embed(model.extractor, prepared.images, prepared.context, all_vectors),
        shape=volume.shape,
        voxel_mm=spacing and (round(spacing[0], 4), round(spacing[1], 4), round(spacing[2], 4)),
        plane=orient.acquired_plane(volume),
        volumes=volume.volumes,
        fingerprint=hashlib.sha256(prepared.voxels.data).hexdigest()[:32],
        unfit=prepared.unfit.reason if prepared.unfit else None,
        is_mask=bool(prepared.unfit and prepared.unfit.is_mask),
        colour=volume.colour,
        is_excerpt=volume.is_excerpt,
        doubts=volume.doubts,
        notes=volume.notes,
        thumbnails=prepared.thumbnails() if thumbnails else (),
    )
