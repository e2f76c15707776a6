"""The forms in which the public functions take scans and models."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from scansift import io
from scansift.errors import ScansiftError
from scansift.judge.model import Model

StrPath = str | os.PathLike[str]
Input = Any
"""A path, or an image of nibabel, SimpleITK, TorchIO, MONAI or NumPy. None is imported for it."""
Inputs = Input | Iterable[Input]

SHIPPED_MODEL = "shipped"
"""In place of a model's file, it makes a results folder go back to the shipped model."""


def load_model(model: Model | StrPath | None) -> Model:
    """Accept a model, its file, or None for the shipped one."""
    if isinstance(model, Model):
        return model
    return Model.load(None if str(model) == SHIPPED_MODEL else model)


def as_paths(paths: Inputs) -> list[Input]:
    """Accept one path or image, or many."""
    paths = _opened_out(paths)
    is_one = isinstance(paths, str | os.PathLike) or io.is_image(paths)
    given = list(paths) if isinstance(paths, Iterable) and not is_one else [paths]
    for each in given:
        if not isinstance(each, str | os.PathLike) and not io.is_image(each):
            raise ScansiftError(f"Expected a path or an image, not {type(each).__name__}.")
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in given]


def _opened_out(paths: Inputs) -> Inputs:
    """Open the containers that would be misread, by their keys or as one image."""
    if isinstance(paths, np.ndarray) and paths.ndim == 1 and paths.dtype.kind in "OU":
        return paths.tolist()
    if isinstance(paths, Mapping) and not io.is_image(paths):  # TorchIO's subjects, MONAI's items
        return list(filter(io.is_image, paths.values())) or paths
    if hasattr(paths, "columns"):
        raise ScansiftError('Give the DataFrame\'s column of paths, as in frame["path"].')
    return paths
