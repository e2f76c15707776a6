"""Draw batches for training: real slices, simulated ones, or a mix."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from scansift.classes import T1_POST
from scansift.recipe import Recipe
from scansift.records import Floats
from scansift.train.augment import augment
from scansift.train.batch import Batch
from scansift.train.examples import TrainingExample, study_weights
from scansift.train.simulate.simulator import Simulator

POOL_BATCHES = 16


class BatchSampler:
    """Draws seeded, augmented batches.

    Args:
        labels: The classes, in the order of their indices.
    """

    def __init__(
        self,
        recipe: Recipe,
        labels: Sequence[str],
        examples: Sequence[TrainingExample],
        simulator: Simulator | None,
        device: torch.device,
    ) -> None:
        self._recipe, self._simulator, self._device = recipe, simulator, device
        size = recipe.training.batch if examples else recipe.simulation.batch
        share = 0 if simulator is None else recipe.simulation.share if examples else 1
        self._simulated = int(size * share)
        self._real = size - self._simulated
        self._pool: tuple[int, Batch] | None = None
        # The last is for slices of no class.
        self._has_agent = torch.tensor([each == T1_POST for each in (*labels, None)], device=device)
        if examples:
            counts = [len(each.sample.training) for each in examples]
            weights = np.repeat(self._scan_weights(examples), counts)
            rare = np.repeat([each.label in recipe.training.rare for each in examples], counts)
            _give_share(weights, np.repeat(counts, counts) == 1, recipe.training.single_share)
            _give_share(weights, rare, recipe.training.rare_share)
            self._weights = torch.tensor(weights)
            self._columns = [
                torch.from_numpy(np.concatenate([each.sample.training for each in examples])),
                torch.from_numpy(np.concatenate([e.sample.training_context for e in examples])),
                torch.tensor(np.repeat([labels.index(each.label) for each in examples], counts)),
            ]

    def __call__(self, step: int) -> Batch:
        """Draw a step's batch, which depends on nothing but the step and the recipe's seed."""
        parts = (
            [self._simulate(self._simulator, step)] if self._simulator and self._simulated else []
        )
        self._seed("batch", step)
        if self._real:
            chosen = torch.multinomial(self._weights, self._real, replacement=True)
            parts.append(Batch.of_prepared(*(c[chosen].to(self._device) for c in self._columns)))
        batch = Batch.join(parts)
        return augment(
            batch, self._recipe.training, self._has_agent[batch.targets, None, None, None]
        )

    def _simulate(self, simulator: Simulator, step: int) -> Batch:
        """Take slices from a pool, which is shuffled `reuse` times before it is made anew."""
        shuffle, position = divmod(step, POOL_BATCHES)
        number = shuffle // self._recipe.simulation.reuse
        if self._pool is None or self._pool[0] != number:
            self._seed("pool", number)
            shape = self._simulated, self._recipe.slices.size_px
            self._pool = number, Batch.join([simulator.batch(*shape) for _ in range(POOL_BATCHES)])
        self._seed("deal", shuffle)
        order = torch.randperm(self._simulated * POOL_BATCHES, device=self._device)
        return self._pool[1][order.view(POOL_BATCHES, -1)[position]]

    def _seed(self, purpose: str, number: int) -> None:
        name = f"{self._recipe.training.seed} {self._real} {purpose} {number}"
        torch.manual_seed(zlib.crc32(name.encode()))

    def _scan_weights(self, examples: Sequence[TrainingExample]) -> Floats:
        """Weigh slices alike, or each study by the root of its size, and then classes alike."""
        sampling = self._recipe.training.sampling
        if sampling == "slices":
            return np.ones(len(examples))
        weights = study_weights(examples)
        if sampling == "balanced":
            classes = np.unique([each.label for each in examples], return_inverse=True)[1]
            weights /= np.bincount(classes, weights)[classes]
        return weights / [len(each.sample.training) for each in examples]


def _give_share(weights: Floats, chosen: NDArray[np.bool_], share: float) -> None:
    """Scale some of the weights in place, so that they make up that share of all."""
    if share and chosen.any() and not chosen.all():
        weights[chosen] *= share / (1 - share) * weights[~chosen].sum() / weights[chosen].sum()
