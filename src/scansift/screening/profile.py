"""References kept in a file, so that later arrivals are screened against the same ones.

The file is a NumPy archive of each reference's traits, with a JSON manifest. Never pickle.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.screening.kinds import Kind
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import References
from scansift.screening.traits import Traits

FORMAT = 1
"""Raise this when the file's layout changes, or what any trait means."""

_ARRAYS = [each.name for each in fields(Traits) if each.name != "plane"]
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, LookupError, ValueError, TypeError),
)
_REMAKE = "Make it again with `scansift screen --save`."


@dataclass(frozen=True)
class Profile:
    """The references of each kind of scan. It holds no paths, header fields or pictures.

    Attributes:
        encoder: The digest of the model that described the references.
    """

    encoder: str
    recipe: ScreenRecipe
    kinds: tuple[Kind, ...]

    def check_made_with(self, model: Model) -> None:
        """Refuse a model whose numbers would mean something else."""
        if self.encoder != model.encoder_digest:
            raise ScansiftError(
                f"The profile was made with another encoder ({self.encoder[:8]}; this model's is "
                f"{model.encoder_digest[:8]}). Give that model with --model, or else: {_REMAKE}"
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile, whole or not at all."""
        manifest = {
            "format": FORMAT,
            "encoder": self.encoder,
            "recipe": msgspec.to_builtins(self.recipe),
            "kinds": [
                {
                    "name": k.name,
                    "labels": k.labels,
                    "planes": [t.plane for t in k.references.traits],
                }
                for k in self.kinds
            ],
        }
        arrays: dict[str, Any] = {
            f"{number}.{name}": [getattr(each, name) for each in kind.references.traits]
            for number, kind in enumerate(self.kinds)
            for name in _ARRAYS
        }
        with atomic_write(Path(path)) as temporary, temporary.open("wb") as file:
            np.savez(file, manifest=json.dumps(manifest), **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str], model: Model) -> Self:
        """Read a profile that was made with this model's encoder."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                manifest = json.loads(str(stored["manifest"]))
                if manifest["format"] != FORMAT:
                    raise ScansiftError(f"{path} is from another version of scansift. {_REMAKE}")
                recipe = msgspec.convert(manifest["recipe"], ScreenRecipe)
                kinds = tuple(
                    _kind(entry, [stored[f"{number}.{name}"] for name in _ARRAYS], recipe)
                    for number, entry in enumerate(manifest["kinds"])
                )
                profile = cls(manifest["encoder"], recipe, kinds)
        except OSError as error:
            raise ScansiftError(f"Cannot open the profile {path}: {error.strerror}.") from error
        except _DAMAGE as error:
            raise ScansiftError(f"{path} is damaged or is no profile. {_REMAKE}") from error
        profile.check_made_with(model)
        return profile


def _kind(entry: dict[str, Any], arrays: list[Any], recipe: ScreenRecipe) -> Kind:
    traits = [Traits(*each) for each in zip(entry["planes"], *arrays, strict=True)]
    return Kind(entry["name"], tuple(entry["labels"]), References(traits, recipe.false_alarm_rate))
