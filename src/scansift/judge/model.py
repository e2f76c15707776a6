"""A model, and its file: a zip of ONNX, JSON and NumPy arrays. Never pickle."""

import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import msgspec

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.arrays import Arrays, content_hash, from_arrays, pack_arrays, unpack_arrays
from scansift.judge.classifier import Classifier, VectorClassifier
from scansift.judge.encoder import Encoder
from scansift.judge.head_classifier import HeadClassifier
from scansift.migrations import models_v1, models_v2
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.pickling import PickledAsFields
from scansift.recipe import Recipe

FORMAT = 3
SHIPPED = Path(__file__).parents[1] / "weights" / "default.scansift"

# How to read the classifier, by the recipe's `classes.kind`.
_READERS: dict[str, Callable[[Arrays], Classifier]] = {
    "head": HeadClassifier.from_arrays,
    "mixture": lambda arrays: VectorClassifier(from_arrays(Mixture, arrays)),
    "softmax": lambda arrays: VectorClassifier(from_arrays(Softmax, arrays)),
    "gaussians": models_v1.read_classifier,
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, KeyError, ValueError, TypeError, RuntimeError),
)


@dataclass(frozen=True)
class Model(PickledAsFields):
    """All that is needed to classify a scan. It holds no pixels, paths or patient fields.

    Attributes:
        former_version: What an earlier release called it, by which results folders know it.
    """

    recipe: Recipe
    encoder: Encoder
    classifier: Classifier
    former_version: str | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give, in order of name."""
        return self.classifier.labels

    @cached_property
    def digest(self) -> str:
        """A hash of all that an `Embedding` depends on. Teaching does not change it."""
        return self.encoder.digest(self.recipe.slices)

    @cached_property
    def version(self) -> str:
        """The recipe's name and a hash of the whole model, with all that it was taught."""
        return self.former_version or self._version_of(self.classifier.arrays())

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None) -> Self:
        """Read a model file, or the shipped model."""
        try:
            with zipfile.ZipFile(path or SHIPPED) as file:
                return cls._read(file)
        except OSError as error:
            raise ScansiftError(f"Cannot open the model {path}: {error.strerror}.") from error
        except _DAMAGE as error:
            raise ScansiftError(
                f"{path} is damaged or is no scansift model ({error}). Copy or train it again."
            ) from error

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, whole or not at all."""
        manifest = {"format": FORMAT, "recipe": self.recipe, "version": self.former_version}
        members = {
            "model.json": msgspec.json.encode(manifest),
            "classes.npz": pack_arrays(self.classifier.arrays()),
            **self.encoder.members(),
        }
        with atomic_write(Path(path)) as temporary, zipfile.ZipFile(temporary, "w") as file:
            for name, content in members.items():
                file.writestr(zipfile.ZipInfo(name), content)

    @classmethod
    def _read(cls, file: zipfile.ZipFile) -> Self:
        manifest = msgspec.json.decode(file.read("model.json"))
        if manifest["format"] > FORMAT:
            raise ScansiftError(
                f"{file.filename} was made by a newer scansift (model format "
                f"{manifest['format']}; this one reads {FORMAT}). Upgrade scansift."
            )
        members = {name: file.read(name) for name in file.namelist()}
        arrays = unpack_arrays(members["classes.npz"])
        stored = dict(arrays)
        if manifest["format"] < FORMAT:
            models_v2.upgrade(manifest["recipe"], members, arrays)
        recipe, encoder = msgspec.convert(manifest["recipe"], Recipe), models_v2.encoder_of(members)
        model = cls(recipe, encoder, _READERS[recipe.classes.kind](arrays), manifest.get("version"))
        if stored.keys() != arrays.keys():
            return replace(model, former_version=model._version_of(stored))
        return model

    def _version_of(self, arrays: Arrays) -> str:
        return f"{self.recipe.name}-{content_hash(self.digest.encode(), *arrays.values())[:8]}"
