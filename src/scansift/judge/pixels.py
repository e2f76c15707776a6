"""Turn a scan's pixels into an embedding. Workers run this."""

from dataclasses import replace

from scansift.judge.model import Model
from scansift.records import Embedding, Volume


def embed(volume: Volume, model: Model, *, thumbnails: bool = False) -> Embedding:
    """Read and prepare a scan's slices, and run the model's network on them."""
    # Imported here, since a caller that only judges has no use for Pillow.
    from scansift.prep.prepare import blank_embedding, prepare

    prepared = prepare(volume, model.recipe.slices)
    blank = blank_embedding(volume, prepared)
    embedding = model.classifier.embed(model.encoder, prepared.images, prepared.context, blank)
    return replace(embedding, thumbnails=prepared.thumbnails()) if thumbnails else embedding


def embed_thumbnails(earlier: Embedding, model: Model) -> Embedding:
    """Run the model's network on the thumbnails that were kept with another network's reading."""
    from scansift.prep.prepare import from_thumbnails

    images, context = from_thumbnails(earlier, model.recipe.slices)
    return model.classifier.embed(model.encoder, images, context, earlier)
