"""A diffusion scan's b-values and directions, as FSL's `.bval` and `.bvec` files give them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from scansift.io.geometry import directions
from scansift.records import Floats

B0_LIMIT = 50  # s/mm²: scanners round b = 0 up to about this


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
    def read(cls, bval: Path | None, bvec: Path | None, volumes: int) -> Self | None:
        """Return None unless both files are there and fit the count of volumes."""
        values, vectors = _matrix(bval, 1, volumes), _matrix(bvec, 3, volumes)
        if values is None or vectors is None or not np.isfinite(values).all():
            return None
        return cls(values[0], np.nan_to_num(vectors))  # FSL writes NaN for no direction

    @classmethod
    def from_patient_space(cls, stated: Floats, affine: Floats) -> Self:
        """Turn rows of b and a RAS direction into the gradients of an image with this affine."""
        return cls(stated[:, 0], np.linalg.solve(_fsl_axes(affine), stated[:, 1:].T))

    def in_patient_space(self, affine: Floats) -> Floats:
        """Return the directions in RAS, shaped (volumes, 3)."""
        return (_fsl_axes(affine) @ self.vectors).T

    @property
    def undirected(self) -> Floats:
        """The b-values of the volumes that are weighted, but in no one direction."""
        return self.values[(self.values > B0_LIMIT) & ~self.vectors.any(axis=0)]

    def texts(self) -> dict[str, str]:
        """Return the content of the two files, by their endings."""
        return {".bval": _text(self.values[None]), ".bvec": _text(self.vectors)}


def _fsl_axes(affine: Floats) -> Floats:
    """FSL sees every image as left-handed, so it turns the first axis of the others round."""
    axes = directions(affine)
    return axes * (-1, 1, 1) if np.linalg.det(axes) > 0 else axes


def _matrix(file: Path | None, rows: int, columns: int) -> Floats | None:
    """Read numbers that are laid out either way round."""
    try:
        lines = file.read_text("utf-8-sig").replace(",", " ").splitlines() if file else []
        numbers = np.array([line.split() for line in lines if line.strip()], dtype=float)
    except (OSError, ValueError):
        return None
    return next((each for each in (numbers, numbers.T) if each.shape == (rows, columns)), None)


def _text(numbers: Floats) -> str:
    return "".join(" ".join(f"{number:.10g}" for number in row) + "\n" for row in numbers)
