"""The files that describe an image from beside it, or from above it in a BIDS data set."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

from scansift.errors import ScanError
from scansift.io import limits
from scansift.io.acquisition import Facts, facts, identifiers, with_own_texts
from scansift.io.dicom.facts import fields_of
from scansift.io.dicom.files import content_of, parse
from scansift.io.faults import reading
from scansift.io.fields import keep_safe, tidy
from scansift.io.names import split_suffix
from scansift.io.scrubbing import Identifiers
from scansift.records import Scan

_BIDS_LEVELS = 4  # The data type, session, subject and root.
_MOST_ENTITIES = 10


def safe_fields(sidecar: Mapping[str, Any], scan: Scan) -> dict[str, Any]:
    """Return what may be written of a scan's sidecar, whether a user or a converter made it."""
    if scan.format == "dicom":
        sidecar = with_own_texts(sidecar, scan.header)
    return keep_safe(sidecar, identifiers({**sidecar, **_dicom_fields(scan)}))


def identifiers_of(scan: Scan) -> Identifiers:
    """Read the names, ids, days and institution that a scan's header or sidecars state."""
    return identifiers(source_fields(scan))


def read_sidecars(image: Path) -> dict[str, Any]:
    """Join an image's own JSON file and those that it inherits. Only `safe_fields` may pass it on.

    Raises:
        ScanError: One of them is no valid JSON.
    """
    fields: dict[str, Any] = {}
    for file in applicable(image, ".json"):
        fields = _read(file) | fields
    return fields


def applicable(image: Path, ending: str, suffix: str | None = None) -> Iterator[Path]:
    """Yield an image's own companion file, then those that it inherits, the nearest first.

    Args:
        ending: Such as `.bval`.
        suffix: The companion's BIDS suffix, such as `aslcontext`, where it is not the image's.
    """
    stem = split_suffix(image.name)[0]
    if suffix:
        stem = f"{stem.removesuffix('_asl')}_{suffix}"
    own = [image.with_name(stem + each) for each in (ending, ending.upper(), f"{ending}s")]
    yield from filter(Path.is_file, [*own, image.with_name(f"{ending[1:]}s")])  # FSL's `bvals`

    roots = map(is_bids_root, image.parents[:_BIDS_LEVELS])
    levels = next((level for level, is_root in enumerate(roots, 1) if is_root), 0)
    places = inheritable(str(image.parent / stem), [ending], levels)
    yield from filter(Path.is_file, (Path("".join(place)) for place in places))


def inheritable(
    stem: str, endings: Sequence[str], levels: int = _BIDS_LEVELS
) -> Iterator[tuple[str, str, str]]:
    """Yield the folder, name and ending of each sidecar that BIDS would let an image inherit.

    Such a name has the image's suffix and some of its entities. The nearest folder comes first,
    and within it the name with most entities. Each folder ends with a separator.

    Args:
        stem: The image's path without its ending.
        levels: How many folders to look in, from the image's own upwards.
    """
    folder, name = os.path.split(stem)
    *entities, suffix = name.split("_")
    del entities[_MOST_ENTITIES:]
    subsets = (it for count in range(len(entities), -1, -1) for it in combinations(entities, count))
    names = ["_".join((*each, suffix)) for each in subsets]
    for _ in range(levels):
        prefix = os.path.join(folder, "")  # noqa: PTH118 (pathlib is slower)
        yield from ((prefix, name, ending) for ending, name in product(endings, names))
        folder = os.path.dirname(folder)  # noqa: PTH120


def is_bids_root(folder: Path) -> bool:
    """Tell the top of a data set, above which nothing is inherited."""
    return (folder / "dataset_description.json").exists()


def sidecar_facts(file: Path, ending: str) -> Facts:
    """Read a `.json` or a `.bval` into the form that DICOM headers give too.

    Any such file may lie beside scans, so one that makes no sense says nothing.
    """
    try:
        if ending == ".json":
            return facts(_read(file))
        weightings = {tidy(float(word)) for word in _content(file).replace(b",", b" ").split()}
    except (ScanError, ValueError):
        return Facts({})
    return Facts({"bvals": sorted(each for each in weightings if each is not None)})


def source_fields(scan: Scan) -> dict[str, Any]:
    """Read a scan's first DICOM header, or else its sidecars, with the patient's fields in it."""
    if scan.format == "memory":
        return {}
    return _dicom_fields(scan) or read_sidecars(Path(scan.files[0]))


def _dicom_fields(scan: Scan) -> dict[str, Any]:
    with reading():
        is_dicom = scan.format == "dicom"
        return fields_of(parse(content_of(scan.files[0])).elements) if is_dicom else {}


def _read(file: Path) -> dict[str, Any]:
    try:
        return {**json.loads(_content(file), strict=False)}
    except (ValueError, TypeError, RecursionError):
        raise ScanError(f"Its sidecar {file.name} is no valid JSON. Mend or remove it.") from None


def _content(file: Path) -> bytes:
    with reading(), file.open("rb") as stream:
        return stream.read(limits.SIDECAR_BYTES)
