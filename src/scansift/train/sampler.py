"""Draw batches for training: real slices, simulated ones, or a mix."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from scansift.recipe import Recipe
from scansift.train.augment import augment
from scansift.train.batch import Batch
from scansift.train.examples import TrainingExample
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
        if examples:
            counts = [len(each.sample.training) for each in examples]
            weights = np.repeat(self._scan_weights(examples), counts)
            rare = np.repeat([each.label in recipe.training.rare for each in examples], counts)
            if rare.any() and not rare.all():
                odds = recipe.training.rare_share / (1 - recipe.training.rare_share)
                weights[rare] *= odds * weights[~rare].sum() / weights[rare].sum()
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
        return augment(Batch.join(parts), self._recipe.training)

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

    def _scan_weights(self, examples: Sequence[TrainingExample]) -> list[float]:
        """Weigh slices alike, or each study by the root of its size, and then classes alike."""
        sampling = self._recipe.training.sampling
        if sampling == "slices":
            return [1.0] * len(examples)
        sizes = Counter((each.label, each.study) for each in examples)
        totals: defaultdict[str, float] = defaultdict(float)
        for (label, _), size in sizes.items():
            totals[label] += size**0.5
        return [
            1
            / (totals[each.label] if sampling == "balanced" else 1)
            / (sizes[each.label, each.study] ** 0.5 * len(each.sample.training))
            for each in examples
        ]
