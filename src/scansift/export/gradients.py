"""A diffusion scan's b-values and directions, as FSL's `.bval` and `.bvec` files give them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scansift.io.geometry import directions
from scansift.records import Floats

GRADIENTS = "Gradients"
B0_LIMIT = 50  # s/mm²: scanners round b = 0 up to about this

Numbers = list[list[list[float]]]
"""The rows of a `.bval`, and those of its `.bvec`."""


@dataclass(frozen=True, slots=True)
class Gradients:
    """One weighting for each volume.

    Attributes:
        values: Shape (volumes,).
        vectors: Shape (3, volumes), along the image's own axes, with FSL's sign of the first.
    """

    values: Floats
    vectors: Floats

    @classmethod
    def fitted(cls, numbers: Numbers, volumes: int) -> Self:
        """Take the numbers of the two files, which may be laid out either way round.

        Raises:
            ValueError: They are not those of a scan with so many volumes. It says why.
        """
        values = _shaped(numbers[0], (1, volumes), "b-values")[0]
        vectors = _shaped(numbers[1], (3, volumes), "directions")
        if not (np.isfinite(values) & (values >= 0)).all():
            raise ValueError("One of its b-values is negative, or no number.")
        is_stated = np.isfinite(vectors).all(axis=0)  # FSL writes NaN for those of b = 0.
        if (unknown := ~is_stated & (values > B0_LIMIT)).any():
            raise ValueError(f"The direction of volume {unknown.argmax() + 1} is no number.")
        return cls(values, np.where(is_stated, vectors, 0))

    @classmethod
    def from_patient_space(cls, stated: Floats, affine: Floats) -> Self:
        """Turn rows of b and a RAS direction into the gradients of an image with this affine."""
        return cls(stated[:, 0], np.linalg.solve(_fsl_axes(affine), stated[:, 1:].T))

    def in_patient_space(self, affine: Floats) -> Floats:
        """Return the directions in RAS, shaped (volumes, 3)."""
        return (_fsl_axes(affine) @ self.vectors).T

    @property
    def undirected(self) -> NDArray[np.bool_]:
        """For each volume, whether it is weighted, but in no one direction."""
        return (self.values > B0_LIMIT) & np.logical_not(self.vectors.any(axis=0))

    @property
    def has_both_weightings(self) -> bool:
        """Whether some volumes are weighted, and some are not."""
        return bool(self.values.min() <= B0_LIMIT < self.values.max())

    def texts(self) -> dict[str, str]:
        """Return the content of the two files, by their endings."""
        return {".bval": _text(self.values[None]), ".bvec": _text(self.vectors)}


def _fsl_axes(affine: Floats) -> Floats:
    """Return the axes as FSL sees them. It reverses the first one of a right-handed image."""
    axes = directions(affine)
    return axes * (-1, 1, 1) if np.linalg.det(axes) > 0 else axes


def read_numbers(bval: Path, bvec: Path) -> Numbers:
    """Read the numbers of a `.bval` and its `.bvec`.

    Raises:
        ValueError: One is unreadable, or holds more than numbers.
    """
    try:
        texts = (file.read_text("utf-8-sig").replace(",", " ") for file in (bval, bvec))
        return [[[*map(float, row.split())] for row in text.splitlines()] for text in texts]
    except (OSError, ValueError):
        raise ValueError("Its .bval or .bvec cannot be read as numbers.") from None


def _shaped(rows: list[list[float]], shape: tuple[int, int], what: str) -> Floats:
    rows = list(filter(None, rows))
    numbers = np.array(rows if len(set(map(len, rows))) == 1 else [], dtype=float)
    if shape not in (numbers.shape, numbers.T.shape):
        count = sum(map(len, rows)) / shape[0]
        raise ValueError(f"It has {shape[1]} volumes, and a table of {count:.3g} {what}.")
    return numbers if numbers.shape == shape else numbers.T


def _text(numbers: Floats) -> str:
    return "".join(" ".join(f"{number:.10g}" for number in row) + "\n" for row in numbers)
