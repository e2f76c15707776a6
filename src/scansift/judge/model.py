"""A model, and its file: a zip of ONNX, JSON and NumPy arrays. Never pickle."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.bank import Bank
from scansift.judge.calibration import Calibration
from scansift.judge.encoder import Encoder, Generalist
from scansift.judge.features import Eyes
from scansift.judge.format1 import calibration as format1
from scansift.judge.format1.gaussians import Gaussians
from scansift.judge.format1.taught import Taught
from scansift.judge.head import Head
from scansift.judge.labeller import Labeller
from scansift.judge.lessons import Lessons
from scansift.papers.mixture import Mixture
from scansift.papers.softmax import Softmax
from scansift.recipe import Recipe

FORMAT = 2
SHIPPED = Path(__file__).parents[1] / "weights" / "default.scansift"

ClassModel = Labeller | Mixture | Softmax | Gaussians | Taught
Arrays = dict[str, Any]
_PARTS = {"head": Head, "calibration": Calibration, "bank": Bank, "lessons": Lessons}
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
    generalist: Generalist | None = None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The classes that it knows."""
        return tuple(self.classes.labels.tolist())

    @property
    def eyes(self) -> Eyes:
        """Its networks."""
        return Eyes(self.encoder, self.generalist)

    @cached_property
    def encoder_digest(self) -> str:
        """Names what gives `Embedding.vectors` and the stages' maps: all that a profile needs."""
        named = self.encoder.onnx + msgspec.json.encode(self.recipe.slices)
        return hashlib.sha256(named).hexdigest()[:32]

    @cached_property
    def digest(self) -> str:
        """Names all that an `Embedding` depends on. Teaching does not change it."""
        if not isinstance(self.classes, Labeller):
            return self.encoder_digest
        general = self.generalist.onnx if self.generalist else b""
        named = f"{self.encoder_digest} {self.classes.bank.points.shape[1]}".encode()
        return _hash(named, general, *_arrays(self.classes.head).values())

    @cached_property
    def version(self) -> str:
        """Names the whole model, its classes too."""
        whole = _hash(self.digest.encode(), *self._class_arrays().values())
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
        np.savez(arrays, **{name: _narrowed(each) for name, each in self._class_arrays().items()})
        members = {
            "model.json": msgspec.json.encode({"format": FORMAT, "recipe": self.recipe}),
            "encoder.onnx": self.encoder.onnx,
            "classes.npz": arrays.getvalue(),
        } | ({"generalist.onnx": self.generalist.onnx} if self.generalist else {})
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
        has_generalist = "generalist.onnx" in file.namelist()
        return cls(
            recipe,
            Encoder(file.read("encoder.onnx")),
            _class_model(recipe.classes.kind, arrays),
            Generalist(file.read("generalist.onnx")) if has_generalist else None,
        )

    def _class_arrays(self) -> Arrays:
        if isinstance(self.classes, Labeller):
            parts = {name: part for name in _PARTS if (part := getattr(self.classes, name))}
            return {f"{p}.{k}": v for p, part in parts.items() for k, v in _arrays(part).items()}
        arrays = asdict(self.classes)
        for nested in ("base", "calibration"):
            arrays |= arrays.pop(nested, {})
        return {name: np.asarray(value) for name, value in arrays.items()}


def _class_model(kind: str, arrays: Arrays) -> ClassModel:
    def taken(part: type[Any], prefix: str = "") -> Any:
        return part(**{each.name: arrays[prefix + each.name] for each in fields(part)})

    if kind == "head":
        stored = {name.partition(".")[0] for name in arrays}
        return Labeller(**{name: taken(_PARTS[name], f"{name}.") for name in stored})
    if kind == "gaussians":
        arrays["calibration"] = taken(format1.Calibration)
        arrays["base"] = taken(Gaussians)
    last = Taught if "examples" in arrays else Gaussians
    model: ClassModel = taken({"mixture": Mixture, "softmax": Softmax}.get(kind, last))
    return model


def _arrays(part: Any) -> Arrays:
    return {each.name: np.asarray(getattr(part, each.name)) for each in fields(part)}


def _narrowed(array: NDArray[Any]) -> Any:
    """Store in 16 bits what loses nothing by it, such as a trained head."""
    if array.dtype != np.float32:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float16)
    return narrow if np.array_equal(narrow, array) else array


def _widened(name: str, array: NDArray[Any]) -> Any:
    """The bank is large, and only lessons need it, so it widens itself."""
    if not array.ndim:
        return array.item()
    is_narrow = array.dtype == np.float16 and not name.startswith("bank.")
    return array.astype(np.float32) if is_narrow else array


def _hash(*parts: bytes | NDArray[Any]) -> str:
    hasher = xxhash.xxh3_128()
    for each in parts:
        hasher.update(each if isinstance(each, bytes) else np.ascontiguousarray(each).tobytes())
    return hasher.hexdigest()
