"""What a model keeps of a scan's pixels. Workers run this."""

import hashlib

from scansift.judge.model import Model
from scansift.records import Embedding, Volume


def embed(volume: Volume, model: Model, *, thumbnails: bool = False) -> Embedding:
    """Read, prepare and encode a scan's slices."""
    # Imported here, since a caller that only judges has no use for Pillow.
    from scansift.prep import orient
    from scansift.prep.prepare import prepare

    prepared = prepare(volume, model.recipe.slices)
    spacing = orient.voxel_mm(volume)
    return Embedding(
        vectors=model.encoder.embed(prepared.images, prepared.context),
        shape=volume.shape,
        voxel_mm=spacing and (round(spacing[0], 4), round(spacing[1], 4), round(spacing[2], 4)),
        plane=orient.acquired_plane(volume),
        volumes=volume.volumes,
        fingerprint=hashlib.sha256(prepared.voxels.data).hexdigest()[:32],
        unfit=prepared.unfit,
        doubts=volume.doubts + prepared.doubts,
        notes=volume.notes,
        thumbnails=prepared.thumbnails() if thumbnails else (),
    )
