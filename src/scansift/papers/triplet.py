"""The triplet loss of Puch et al. (sections 2.2, 2.3 and 3.1). It needs the `train` extra."""

import torch
import torch.nn.functional as F
from torch import Tensor

from scansift.recipe import Loss

Triplets = tuple[Tensor, ...]
"""The indices of anchors, of their positives and of their negatives."""


def l1_distances(embeddings: Tensor) -> Tensor:
    """Return the distance between all pairs (equation 1): (n, dims) to (n, n)."""
    return (embeddings[:, None] - embeddings[None]).abs().sum(dim=-1)


def hardest_triplets(distances: Tensor, targets: Tensor) -> Triplets:
    """Return each anchor with its farthest positive and its nearest negative.

    A slice with no positive or no negative in the batch is no anchor.
    """
    positive, negative = _pairs(targets)
    anchors = torch.nonzero(positive.any(dim=1) & negative.any(dim=1))[:, 0]
    farthest = distances.masked_fill(~positive, -torch.inf).argmax(dim=1)
    nearest = distances.masked_fill(~negative, torch.inf).argmin(dim=1)
    return anchors, farthest[anchors], nearest[anchors]


def violating_triplets(distances: Tensor, targets: Tensor, margin: float) -> Triplets:
    """Return every anchor, positive and negative that do not yet keep the margin."""
    positive, negative = _pairs(targets)
    too_near = distances[:, :, None] + margin > distances[:, None]
    return torch.nonzero(positive[:, :, None] & negative[:, None] & too_near).unbind(dim=1)


def mine(distances: Tensor, targets: Tensor, settings: Loss) -> Triplets:
    """Choose the paper's hardest triplets, unless they would collapse the embedding.

    While the hardest positives lie farther than the hardest negatives, the quickest way to lower
    their loss is to shrink everything to a point. Such a batch gives all its violations instead.
    """
    hardest = anchor, positive, negative = hardest_triplets(distances, targets)
    if settings.warm_up and distances[anchor, positive].sum() > distances[anchor, negative].sum():
        return violating_triplets(distances, targets, settings.margin)
    return hardest


def triplet_loss(embeddings: Tensor, targets: Tensor, settings: Loss) -> Tensor:
    """Return equation 2, averaged over the mined triplets. The penalty is on the embeddings."""
    distances = l1_distances(embeddings)
    anchor, positive, negative = mine(distances.detach(), targets, settings)
    hinge = F.relu(distances[anchor, positive] - distances[anchor, negative] + settings.margin)
    norms = embeddings.norm(dim=1)
    penalty = settings.embedding_penalty * (norms[anchor] + norms[positive] + norms[negative])
    losses: Tensor = hinge + penalty
    return losses.sum() / max(len(losses), 1)


def class_gap(embeddings: Tensor, targets: Tensor) -> float:
    """Return the mean distance between slices of different classes, or NaN if there are none."""
    return float(l1_distances(embeddings.detach())[_pairs(targets)[1]].mean())


def _pairs(targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return which pairs of slices are positive, and which negative."""
    negative = targets[:, None] != targets[None]
    return (~negative).fill_diagonal_(False), negative
