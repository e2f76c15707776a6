"""A model, and its file: a zip of ONNX, JSON and NumPy arrays. Never pickle."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.arrays import Arrays, content_hash, from_arrays
from scansift.judge.classifier import Classifier, VectorClassifier
from scansift.judge.encoder import Encoder, FeatureExtractor, ImageNetEncoder
from scansift.judge.head_classifier import HeadClassifier
from scansift.migrations import models_v1
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "weights" / "default.scansift"

_IMAGENET_MEMBER = "generalist.onnx"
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
class Model:
    """All that is needed to classify a scan. It holds no pixels, paths or patient fields."""

    recipe: Recipe
    encoder: Encoder
    classifier: Classifier
    imagenet_encoder: ImageNetEncoder | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it can give, in order of name."""
        return self.classifier.labels

    @property
    def extractor(self) -> FeatureExtractor:
        """Its networks, which give each slice's features."""
        return FeatureExtractor(self.encoder, self.imagenet_encoder)

    @cached_property
    def encoder_digest(self) -> str:
        """A hash of what gives `Embedding.vectors` and the stages' maps: all that profiles need."""
        content = self.encoder.onnx + msgspec.json.encode(self.recipe.slices)
        return hashlib.sha256(content).hexdigest()[:32]

    @cached_property
    def digest(self) -> str:
        """A hash of all that an `Embedding` depends on. Teaching does not change it."""
        return self.classifier.digest(self.extractor, self.encoder_digest)

    @cached_property
    def version(self) -> str:
        """The recipe's name and a hash of the whole model, with all that it was taught."""
        whole = content_hash(self.digest.encode(), *self.classifier.arrays().values())
        return f"{self.recipe.name}-{whole[:8]}"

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
        arrays = io.BytesIO()
        np.savez(arrays, **{name: _narrowed(a) for name, a in self.classifier.arrays().items()})
        members = {
            "model.json": msgspec.json.encode({"format": FORMAT, "recipe": self.recipe}),
            "encoder.onnx": self.encoder.onnx,
            "classes.npz": arrays.getvalue(),
        } | ({_IMAGENET_MEMBER: self.imagenet_encoder.onnx} if self.imagenet_encoder else {})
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
        recipe = msgspec.convert(manifest["recipe"], Recipe)
        with np.load(io.BytesIO(file.read("classes.npz"))) as stored:
            arrays = {name: _widened(name, each) for name, each in stored.items()}
        has_imagenet = _IMAGENET_MEMBER in file.namelist()
        return cls(
            recipe,
            Encoder(file.read("encoder.onnx")),
            _READERS[recipe.classes.kind](arrays),
            ImageNetEncoder(file.read(_IMAGENET_MEMBER)) if has_imagenet else None,
        )


def _narrowed(array: NDArray[Any]) -> Any:
    """Store in 16 bits what loses nothing by it, such as a trained head."""
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float16)
    return narrow if np.array_equal(narrow, array) else array


def _widened(name: str, array: NDArray[Any]) -> Any:
    """Undo `_narrowed`, except for the bank, which is large and needed only by a taught model."""
    if not array.ndim:
        return array.item()
    is_narrow = array.dtype == np.float16 and not name.startswith("bank.")
    return array.astype(np.float32) if is_narrow else array
