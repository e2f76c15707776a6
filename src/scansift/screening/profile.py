"""References kept in a file, so that later arrivals are screened against the same ones.

The file is a NumPy archive of each reference's traits, with a JSON manifest. Never pickle.
"""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.records import Floats, Plane
from scansift.screening.features import QcFeatures
from scansift.screening.groups import Group
from scansift.screening.motion import motion_odds
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import References
from scansift.screening.result import Fault
from scansift.screening.selection import too_degraded

FORMAT = 2
"""Format 1 has the same arrays, but of each reference only its plane."""

_ARRAYS = {
    **{name: name for name in ("measures", "texture", "layout", "sketch", "contrast", "levels")},
    "tremor": "motion_direction",
}
"""The field of `QcFeatures` that each array in the file holds."""

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, LookupError, ValueError, TypeError),
)
_REMAKE = "Make it again with `scansift screen --save`."


class _Reference(msgspec.Struct):
    id: str
    label: str
    protocol: ScanProtocol


class _Group(msgspec.Struct):
    name: str
    labels: tuple[str, ...]
    planes: list[Plane | None]
    references: list[_Reference] | None = None
    protocol: ScanProtocol | None = None
    excused: tuple[str, ...] = ()
    by_design: tuple[Fault, ...] = ()


class _Version(msgspec.Struct):
    format: int


class _Manifest(_Version):
    encoder: str
    recipe: ScreenRecipe
    groups: list[_Group] = msgspec.field(name="kinds")


@dataclass(frozen=True)
class Profile:
    """The references of each group of scans. It holds no paths, names or pictures.

    Attributes:
        encoder: The digest of the encoder that described the references.
    """

    encoder: str
    recipe: ScreenRecipe
    groups: tuple[Group, ...]

    def check_made_with(self, model: Model) -> None:
        """Refuse a model whose numbers would mean something else."""
        if self.encoder != model.encoder_digest:
            raise ScansiftError(
                f"The profile was made with another encoder ({self.encoder[:8]}; this model's is "
                f"{model.encoder_digest[:8]}). Give that model with --model, or else: {_REMAKE}"
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile, whole or not at all."""
        manifest = _Manifest(FORMAT, self.encoder, self.recipe, list(map(_entry, self.groups)))
        arrays: dict[str, Any] = {}
        for number, group in enumerate(self.groups):
            peers = group.references.peers
            for name, field in _ARRAYS.items():
                arrays[f"{number}.{name}"] = [getattr(each.features, field) for each in peers]
        with atomic_write(Path(path)) as temporary, temporary.open("wb") as file:
            np.savez(file, manifest=msgspec.json.encode(manifest).decode(), **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str], model: Model | None = None) -> Self:
        """Read a profile of any format up to `FORMAT`, and check that it fits the model."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                text = str(stored["manifest"])
                if msgspec.json.decode(text, type=_Version).format > FORMAT:
                    raise ScansiftError(f"{path} is from a newer scansift. Upgrade scansift.")
                manifest = msgspec.json.decode(text, type=_Manifest)
                groups = (_group(manifest, n, stored) for n in range(len(manifest.groups)))
                profile = cls(manifest.encoder, manifest.recipe, tuple(groups))
        except OSError as error:
            raise ScansiftError(f"Cannot open the profile {path}: {error.strerror}.") from error
        except _DAMAGE as error:
            raise ScansiftError(f"{path} is damaged or is no profile. {_REMAKE}") from error
        if model:
            profile.check_made_with(model)
        return profile


def is_profile(path: Path) -> bool:
    """Tell by its content whether `save` wrote this file."""
    try:
        Profile.load(path)
    except ScansiftError:
        return False
    return True


def _entry(group: Group) -> _Group:
    references = group.references
    return _Group(
        group.name,
        group.labels,
        [each.features.plane for each in references.peers],
        [_Reference(each.id, each.label, each.protocol) for each in references.peers],
        group.protocol,
        tuple(sorted(references.excused)),
        tuple(sorted(references.by_design)),
    )


def _group(manifest: _Manifest, number: int, stored: Mapping[str, Floats]) -> Group:
    entry, recipe = manifest.groups[number], manifest.recipe
    known = entry.references or [
        _Reference(f"saved {number}.{index}", entry.labels[0], ScanProtocol(plane))
        for index, plane in enumerate(entry.planes)
    ]
    columns = (stored[f"{number}.{name}"] for name in _ARRAYS)
    peers = []
    for each, plane, *values in zip(known, entry.planes, *columns, strict=True):
        arrays: dict[str, Any] = dict(zip(_ARRAYS.values(), values, strict=True))
        motion = motion_odds(arrays["texture"], manifest.encoder, recipe.size_px)
        features = QcFeatures(plane, **arrays, motion=motion)
        peers.append(QcScan(each.id, features, each.protocol, each.label))
    rate = recipe.false_alarm_rate
    # Nothing kept moved or noisy scans out of a profile of format 1.
    excused = entry.excused if entry.references else too_degraded(peers, rate)
    references = References(peers, rate, frozenset(excused), frozenset(entry.by_design))
    return Group(entry.name, entry.labels, references, entry.protocol)
