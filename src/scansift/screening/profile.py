"""References kept in a file, so that later arrivals are screened against the same ones.

The file is a NumPy archive of each reference's features, with a JSON manifest. Never pickle.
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
from scansift.judge.encoder import Encoder
from scansift.judge.model import Model
from scansift.migrations import profiles_v1
from scansift.records import Floats, Plane
from scansift.screening.encoder import QcEncoder
from scansift.screening.features import QcFeatures
from scansift.screening.groups import ReferenceGroup
from scansift.screening.motion import motion_log_odds
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import References
from scansift.screening.result import Fault

FORMAT = 2

_FIELDS = {
    **{name: name for name in ("measures", "texture", "layout", "sketch", "contrast", "levels")},
    "tremor": "motion_direction",
}
"""The field of `QcFeatures` that each array in the file holds."""

_DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, LookupError, ValueError, TypeError),
)
_REMAKE = "Make it again with `scansift screen --save`."


class _StoredReference(msgspec.Struct):
    id: str
    label: str
    protocol: ScanProtocol


class _StoredGroup(msgspec.Struct):
    name: str
    labels: tuple[str, ...]
    planes: list[Plane | None]
    references: tuple[_StoredReference, ...] = ()
    protocol: ScanProtocol | None = None
    excused: tuple[str, ...] = ()
    by_design: tuple[Fault, ...] = ()


class _Version(msgspec.Struct):
    format: int


class _Manifest(_Version):
    encoder: str
    recipe: ScreenRecipe
    groups: list[_StoredGroup] = msgspec.field(name="kinds")


@dataclass(frozen=True)
class Profile:
    """The references of each group of scans. It holds no paths, names or pictures.

    Attributes:
        encoder: The digest of the encoder that described the references.
    """

    encoder: str
    recipe: ScreenRecipe
    groups: tuple[ReferenceGroup, ...]

    def made_with(self, model: Model) -> QcEncoder:
        """Return its encoder: screening's own, or that of a model trained by an earlier release."""
        if self.encoder == QcEncoder.shipped().digest:
            return QcEncoder.shipped()
        own = QcEncoder(Encoder(model.encoder.onnx), model.recipe.slices)
        if self.encoder != own.digest:
            raise ScansiftError(
                f"The profile was made with another encoder ({self.encoder[:8]}). Give the model "
                f"that has it with --model, or else: {_REMAKE}"
            )
        return own

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile, whole or not at all."""
        manifest = _Manifest(
            FORMAT, self.encoder, self.recipe, list(map(_stored_group, self.groups))
        )
        arrays: dict[str, Any] = {}
        for number, group in enumerate(self.groups):
            features = [each.features for each in group.references.scans]
            for name, field in _FIELDS.items():
                arrays[f"{number}.{name}"] = [getattr(each, field) for each in features]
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
                groups = (_read_group(manifest, n, stored) for n in range(len(manifest.groups)))
                profile = cls(manifest.encoder, manifest.recipe, tuple(groups))
        except OSError as error:
            raise ScansiftError(f"Cannot open the profile {path}: {error.strerror}.") from error
        except _DAMAGE_ERRORS as error:
            raise ScansiftError(f"{path} is damaged or is no profile. {_REMAKE}") from error
        if model:
            profile.made_with(model)
        return profile


def is_profile(path: Path) -> bool:
    """Tell by its content whether `save` wrote this file."""
    try:
        Profile.load(path)
    except ScansiftError:
        return False
    return True


def _stored_group(group: ReferenceGroup) -> _StoredGroup:
    references = group.references
    return _StoredGroup(
        group.name,
        group.labels,
        [each.features.plane for each in references.scans],
        tuple(_StoredReference(each.id, each.label, each.protocol) for each in references.scans),
        group.protocol,
        tuple(sorted(references.excused)),
        tuple(sorted(references.by_design)),
    )


def _read_group(manifest: _Manifest, number: int, stored: Mapping[str, Floats]) -> ReferenceGroup:
    entry, recipe = manifest.groups[number], manifest.recipe
    features, rate = [], recipe.false_alarm_rate
    columns = (stored[f"{number}.{name}"] for name in _FIELDS)
    for plane, *values in zip(entry.planes, *columns, strict=True):
        arrays: dict[str, Any] = dict(zip(_FIELDS.values(), values, strict=True))
        motion = motion_log_odds(arrays["texture"], manifest.encoder, recipe.size_px)
        features.append(QcFeatures(plane, **arrays, motion=motion))
    if manifest.format == 1:
        references = profiles_v1.read_references(number, entry.labels[0], features, rate)
    else:
        pairs = zip(entry.references, features, strict=True)
        scans = [QcScan(each.id, own, each.protocol, each.label) for each, own in pairs]
        references = References(scans, rate, frozenset(entry.excused), frozenset(entry.by_design))
    return ReferenceGroup(entry.name, entry.labels, references, entry.protocol)
