"""Simulated and augmented slices as wide features, kept on disk, for a head to be fitted on."""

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
from scansift.judge.features import Eyes
from scansift.recipe import Training
from scansift.records import Floats
from scansift.train.augment import augment
from scansift.train.batch import Batch

BATCH = 16
# So many batches share a file, and so are the most that an interruption loses.
BATCHES_PER_FILE = 64


@dataclass(frozen=True)
class Described:
    """Slices' features (n, features), and each one's target."""

    features: Floats
    targets: NDArray[np.int64]

    @classmethod
    def of(cls, batch: Batch, eyes: Eyes, settings: Training, seed: str | None = None) -> Self:
        """Augment and describe a batch, from this seed or else from torch's generator."""
        if seed:
            _seed(settings, seed)
        batch = augment(batch, settings)
        _, features = eyes.describe(batch.prepared().cpu().numpy(), batch.context.cpu().numpy())
        return cls(features.astype(np.float16), batch.targets.cpu().numpy())

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Make one of several."""
        return cls(np.vstack([p.features for p in parts]), np.hstack([p.targets for p in parts]))


def describe_batches(
    draw: Callable[[], Batch],
    count: int,
    eyes: Eyes,
    settings: Training,
    folder: Path,
    on_batch: Callable[[int], None],
) -> Described:
    """Augment and describe `count` batches. Each has its own seed, so a run can be resumed.

    Args:
        draw: Makes a batch, from torch's generator.
        folder: Keeps the features. Its name must change with all that they depend on.
    """

    def describe(numbers: range) -> Described:
        parts = []
        for number in numbers:
            _seed(settings, str(number))
            parts.append(Described.of(draw(), eyes, settings))
            on_batch(number + 1)
        return Described.join(parts)

    runs = (range(count)[start:][:BATCHES_PER_FILE] for start in range(0, count, BATCHES_PER_FILE))
    return Described.join(
        [kept(folder / f"{run.start}-{run.stop}.npz", partial(describe, run)) for run in runs]
    )


def kept(file: Path, describe: Callable[[], Described]) -> Described:
    """Read the file, after making it if it is not there."""
    if not file.exists():
        made = describe()
        with atomic_write(file) as temporary, temporary.open("wb") as stream:
            np.savez(stream, features=made.features, targets=made.targets)
    with np.load(file) as stored:
        return Described(**stored)


def _seed(settings: Training, name: str) -> None:
    torch.manual_seed(zlib.crc32(f"{settings.seed} described {name}".encode()))
