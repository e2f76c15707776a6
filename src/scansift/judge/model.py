"""A model, and its file: a zip of ONNX, JSON and NumPy arrays. Never pickle."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.calibration import Calibration
from scansift.judge.encoder import Encoder
from scansift.judge.gaussians import Gaussians
from scansift.judge.taught import Taught
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "weights" / "default.scansift"

ClassModel = Gaussians | Mixture | Softmax | Taught
_KINDS: dict[str, type[ClassModel]] = {
    "gaussians": Gaussians,
    "mixture": Mixture,
    "softmax": Softmax,
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, KeyError, ValueError, TypeError, RuntimeError),
)


@dataclass(frozen=True)
class Model:
    """All that is needed to name a scan. It holds no pixels, paths or patient fields."""

    recipe: Recipe
    encoder: Encoder
    classes: ClassModel

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes that it knows."""
        return tuple(self.classes.labels.tolist())

    @cached_property
    def digest(self) -> str:
        """Names the encoder and its slices. Models that share it give the same embeddings."""
        return _hash(self.encoder.onnx + msgspec.json.encode(self.recipe.slices))

    @cached_property
    def encoder_digest(self) -> str:
        """Names what gives `Embedding.vectors` and the stages' maps: all that a profile needs."""
        return self.digest

    @cached_property
    def version(self) -> str:
        """Names the whole model, its classes too."""
        arrays = (array.tobytes() for array in self._arrays().values())
        return f"{self.recipe.name}-{_hash(b''.join([self.digest.encode(), *arrays]))[:8]}"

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
        np.savez(arrays, **self._arrays())
        members = {
            "model.json": msgspec.json.encode({"format": FORMAT, "recipe": self.recipe}),
            "encoder.onnx": self.encoder.onnx,
            "classes.npz": arrays.getvalue(),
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
        recipe = msgspec.convert(manifest["recipe"], Recipe)
        with np.load(io.BytesIO(file.read("classes.npz"))) as stored:
            parts = {name: array if array.ndim else array.item() for name, array in stored.items()}
        if recipe.classes.kind == "gaussians":
            names = Calibration.__dataclass_fields__
            parts["calibration"] = Calibration(**{name: parts.pop(name) for name in names})
        examples = {name: parts.pop(name) for name in parts.keys() & Taught.__dataclass_fields__}
        classes = _KINDS[recipe.classes.kind](**parts)
        if examples and isinstance(classes, Gaussians):
            classes = Taught(classes, **examples)
        return cls(recipe, Encoder(file.read("encoder.onnx")), classes)

    def _arrays(self) -> dict[str, Any]:
        parts = asdict(self.classes)
        for nested in ("base", "calibration"):
            parts |= parts.pop(nested, {})
        return {name: np.asarray(value) for name, value in parts.items()}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
