"""Extract the wide features of simulated and augmented slices, and cache them on disk."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from scansift.atomic import atomic_write
from scansift.judge.encoder import FeatureExtractor
from scansift.recipe import Training
from scansift.records import Floats
from scansift.train.augment import augment
from scansift.train.batch import Batch

BATCH = 16
# So many batches share a file, and so are the most that an interruption loses.
BATCHES_PER_FILE = 64


@dataclass(frozen=True)
class SliceFeatures:
    """Slices' features (n, features), and each one's target."""

    features: Floats
    targets: NDArray[np.int64]

    @classmethod
    def of(
        cls, batch: Batch, extractor: FeatureExtractor, settings: Training, seed: str | None = None
    ) -> Self:
        """Augment a batch and extract its features, from this seed or from torch's generator."""
        if seed:
            _seed(settings, seed)
        batch = augment(batch, settings)
        _, features = extractor.extract(batch.prepared().cpu().numpy(), batch.context.cpu().numpy())
        return cls(features.astype(np.float16), batch.targets.cpu().numpy())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Concatenate several sets of slices."""
        return cls(np.vstack([p.features for p in parts]), np.hstack([p.targets for p in parts]))


def extract_batches(
    draw: Callable[[], Batch],
    count: int,
    extractor: FeatureExtractor,
    settings: Training,
    folder: Path,
    on_batch: Callable[[int], None],
) -> SliceFeatures:
    """Extract the features of `count` batches. Each has its own seed, so a run can resume.

    Args:
        draw: Makes a batch, from torch's generator.
        folder: Keeps the features. Its name must change with all that they depend on.
    """

    def extract(numbers: range) -> SliceFeatures:
        parts = []
        for number in numbers:
            _seed(settings, str(number))
            parts.append(SliceFeatures.of(draw(), extractor, settings))
            on_batch(number + 1)
        return SliceFeatures.join(parts)

    runs = (range(count)[start:][:BATCHES_PER_FILE] for start in range(0, count, BATCHES_PER_FILE))
    return SliceFeatures.join(
        [cached(folder / f"{run.start}-{run.stop}.npz", partial(extract, run)) for run in runs]
    )


def cached(file: Path, extract: Callable[[], SliceFeatures]) -> SliceFeatures:
    """Read features from a file, after extracting and writing them if it is not there."""
    if not file.exists():
        made = extract()
        with atomic_write(file) as temporary, temporary.open("wb") as stream:
            np.savez(stream, features=made.features, targets=made.targets)
    with np.load(file) as stored:
        return SliceFeatures(**stored)


def _seed(settings: Training, name: str) -> None:
    torch.manual_seed(zlib.crc32(f"{settings.seed} described {name}".encode()))
