"""What a model keeps of a scan's pixels. Workers run this."""

import hashlib
from dataclasses import replace

import numpy as np

from scansift.judge.encoder import Images
from scansift.judge.labeller import Labeller
from scansift.judge.model import Model
from scansift.records import Embedding, Floats, Volume


def embed(
    volume: Volume, model: Model, *, thumbnails: bool = False, all_vectors: bool = False
) -> Embedding:
    """Read, prepare and describe a scan's slices.

    Args:
        all_vectors: Whether to encode the slices that were not needed to name it, too.
    """
    # Imported here, since a caller that only judges has no use for Pillow.
    from scansift.prep import orient
    from scansift.prep.prepare import prepare

    prepared = prepare(volume, model.recipe.slices)
    spacing = orient.voxel_mm(volume)
    return replace(
        embed_slices(prepared.images, prepared.context, model, all_vectors=all_vectors),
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


def embed_slices(
    images: Images, context: Floats, model: Model, *, all_vectors: bool = False
) -> Embedding:
    """Describe prepared slices, as a scan with no geometry."""
    shape = images.shape[3], images.shape[2], len(images)
    embedding = Embedding(np.empty(0), shape, voxel_mm=None, plane=None, volumes=1, fingerprint="")
    if not isinstance(model.classes, Labeller):
        return replace(embedding, vectors=model.encoder.embed(images, context))
    look = model.classes.head.look(lambda at: model.eyes.describe(images[at], context), len(images))
    indices, vectors = look.indices, look.vectors
    if all_vectors and len(rest := np.setdiff1d(np.arange(len(images)), indices)):
        indices = np.hstack([indices, rest])
        vectors = np.vstack([vectors, model.encoder.embed(images[rest], context)])
    return replace(
        embedding,
        vectors=vectors[indices.argsort()],
        features=look.features.astype(np.float16),
        scores=look.scores,
        slices=len(look.indices),
    )
