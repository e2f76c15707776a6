"""References kept in a file, so that later arrivals are screened against the same ones.

The file is a NumPy archive of the references' vectors, with a JSON manifest. Never pickle.
"""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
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
from scansift.migrations import profiles_v2
from scansift.migrations.features_v2 import FormerFeatures
from scansift.records import Floats, Plane
from scansift.screening.check import Family
from scansift.screening.features import QcFeatures
from scansift.screening.groups import ReferenceGroup
from scansift.screening.measurement import Measurement
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan, family_of
from scansift.screening.recipe import ScreenRecipe
from scansift.screening.references import References
from scansift.screening.result import Fault

FORMAT = 3

_DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
    *(EOFError, LookupError, ValueError, TypeError),
)
_REMAKE = "Make it again with `scansift screen --save`."


class _StoredReference(msgspec.Struct):
    id: str
    label: str
    protocol: ScanProtocol
    measures: dict[str, float] = {}
    vectors: dict[str, int] = {}  # its row in each of the group's arrays


class _StoredGroup(msgspec.Struct, omit_defaults=True):
    name: str
    labels: tuple[str, ...]
    planes: list[Plane | None]
    references: tuple[_StoredReference, ...] = ()
    protocol: ScanProtocol | None = None
    excused: tuple[str, ...] = ()
    family: Family | None = None
    by_design: tuple[Fault, ...] = ()  # only in format 2


class _Version(msgspec.Struct):
    format: int


class _Manifest(_Version):
    encoder: str | None
    recipe: ScreenRecipe
    groups: list[_StoredGroup] = msgspec.field(name="kinds")


@dataclass(frozen=True)
class Profile:
    """The references of each group of scans. It holds no paths, names or pictures.

    Attributes:
        encoder: The digest of the network with which an earlier release described the references.
    """

    recipe: ScreenRecipe
    groups: tuple[ReferenceGroup, ...]
    encoder: str | None = None

    def former_features(self, model: Model) -> FormerFeatures | None:
        """Return how an earlier release described its references, if one did."""
        if self.encoder is None:
            return None
        settings = (self.recipe.size_px, self.recipe.slices)
        for network in ((), (Encoder(model.encoder.onnx), model.recipe.slices)):
            if (former := FormerFeatures(*settings, *network)).digest == self.encoder:
                return former
        raise ScansiftError(
            f"The profile was made with another encoder ({self.encoder[:8]}). Give the model "
            f"that has it with --model, or else: {_REMAKE}"
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile, whole or not at all."""
        arrays: dict[str, Any] = defaultdict(list)
        groups = [_stored_group(group, number, arrays) for number, group in enumerate(self.groups)]
        manifest = _Manifest(FORMAT, self.encoder, self.recipe, groups)
        with atomic_write(Path(path)) as temporary, temporary.open("wb") as file:
            np.savez_compressed(file, manifest=msgspec.json.encode(manifest).decode(), **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str], model: Model | None = None) -> Self:
        """Read a profile of any format up to `FORMAT`, and check that it fits the model."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                text = str(stored["manifest"])
                if msgspec.json.decode(text, type=_Version).format > FORMAT:
                    raise ScansiftError(f"{path} is from a newer scansift. Upgrade scansift.")
                manifest, arrays = msgspec.json.decode(text, type=_Manifest), dict(stored)
            groups = (_read_group(manifest, n, arrays) for n in range(len(manifest.groups)))
            profile = cls(manifest.recipe, tuple(groups), manifest.encoder)
        except OSError as error:
            raise ScansiftError(f"Cannot open the profile {path}: {error.strerror}.") from error
        except _DAMAGE_ERRORS as error:
            raise ScansiftError(f"{path} is damaged or is no profile. {_REMAKE}") from error
        if model:
            profile.former_features(model)
        return profile


def is_profile(path: Path) -> bool:
    """Tell by its content whether `save` wrote this file."""
    try:
        Profile.load(path)
    except ScansiftError:
        return False
    return True


def _stored_group(group: ReferenceGroup, number: int, arrays: dict[str, Any]) -> _StoredGroup:
    """Return a group's entry in the manifest, and add its vectors to the arrays."""
    references, entries = group.references, []
    for scan in references.scans:
        measures = {name: each.value for name, each in scan.features.measures.items()}
        entries.append(entry := _StoredReference(scan.id, scan.label, scan.protocol, measures))
        for name, vector in scan.features.vectors.items():
            entry.vectors[name] = len(arrays[f"{number}.{name}"])
            arrays[f"{number}.{name}"].append(vector)
    planes = [each.features.plane for each in references.scans]
    excused = tuple(sorted(references.excused))
    return _StoredGroup(
        group.name, group.labels, planes, tuple(entries), group.protocol, excused, references.family
    )


def _read_group(manifest: _Manifest, number: int, arrays: Mapping[str, Floats]) -> ReferenceGroup:
    group = manifest.groups[number]
    if manifest.format < FORMAT:
        features = profiles_v2.read_features(arrays, number, group.planes, group.by_design)
    else:
        features = _read_features(arrays, number, group)
    entries = group.references or [
        _StoredReference(f"saved {number}.{index}", group.labels[0], ScanProtocol(plane))
        for index, plane in enumerate(group.planes)
    ]
    pairs = zip(entries, features, strict=True)
    scans = [QcScan(each.id, own, each.protocol, each.label) for each, own in pairs]
    family, rate = group.family or family_of(group.labels[0]), manifest.recipe.false_alarm_rate
    former = profiles_v2.former_checks(scans)
    references = References(scans, family, rate, frozenset(group.excused), former)
    if manifest.format == 1:
        references = profiles_v2.excusing_outliers(references)
    return ReferenceGroup(group.name, group.labels, references, group.protocol)


def _read_features(
    arrays: Mapping[str, Floats], number: int, group: _StoredGroup
) -> Iterator[QcFeatures]:
    for plane, entry in zip(group.planes, group.references, strict=True):
        measures = {name: Measurement(value) for name, value in entry.measures.items()}
        vectors = {name: arrays[f"{number}.{name}"][row] for name, row in entry.vectors.items()}
        yield QcFeatures(plane, measures, vectors)
