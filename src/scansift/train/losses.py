"""The training loss: the sum of the terms that a recipe weights."""

import torch.nn.functional as F
from torch import Tensor

from scansift.papers.triplet import triplet_loss
from scansift.recipe import Loss
from scansift.train.batch import NO_CLASS, Batch
from scansift.train.networks import Network, Outputs


def total_loss(network: Network, outputs: Outputs, batch: Batch, weights: Loss) -> Tensor:
    """Add up the terms that the recipe gives a weight."""
    embeddings, logits = outputs.embedding.float(), outputs.scores.float()
    total = embeddings.new_zeros(())
    if weights.cross_entropy:
        total += (
            weights.cross_entropy
            * F.cross_entropy(logits, batch.targets, ignore_index=NO_CLASS, reduction="sum")
            / len(logits)
        )
    if weights.triplet:
        named = batch.targets != NO_CLASS
        total += weights.triplet * triplet_loss(embeddings[named], batch.targets[named], weights)
    if weights.tissue:
        misfit = (network.tissues(embeddings) - batch.tissues.nan_to_num()).square()
        total += weights.tissue * (misfit * batch.tissues.isfinite()).sum(dim=1).mean()
    if weights.weight_l1 or weights.weight_l2:
        for kernel in (each for each in network.parameters() if each.ndim > 1):
            total += weights.weight_l1 * kernel.abs().sum()
            total += weights.weight_l2 * kernel.square().sum()
    return total
