"""Find listed protocols among a repository's sidecars, by a digest of their fields."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

PATTERNS = ("*.json", "*.bval")

_IDENTIFYING = (
    *("Manufacturer", "ManufacturersModelName", "SeriesDescription", "ProtocolName", "ImageType"),
    *("SequenceName", "RepetitionTime", "EchoTime", "InversionTime", "FlipAngle", "TracerName"),
)
_KEPT = (
    *_IDENTIFYING,
    *("Modality", "MagneticFieldStrength", "ScanningSequence", "SequenceVariant", "ScanOptions"),
    *("MRAcquisitionType", "PulseSequenceName", "EchoTrainLength", "SliceThickness"),
    *("PixelBandwidth", "MultibandAccelerationFactor", "ArterialSpinLabelingType", "Units"),
    *("BodyPart", "BodyPartExamined", "TracerRadionuclide", "Radiopharmaceutical"),
)


def digest(sidecar: Mapping[str, Any]) -> str:
    """Name a protocol. Only a number's digits count, as some sidecars give times in ms."""

    def plain(value: object) -> object:
        return f"{value:.3e}".partition("e")[0] if isinstance(value, int | float) else value

    values = [plain(sidecar.get(key) or None) for key in _IDENTIFYING]
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:10]


def headers_in(repository: Path) -> dict[str, dict[str, Any]]:
    """Return the first header of each protocol, by its digest."""
    found: dict[str, dict[str, Any]] = {}
    for file in sorted(repository.rglob("*.json")):
        try:
            sidecar = json.loads(file.read_bytes())
        except (OSError, ValueError):
            continue  # a link to annexed content, or no sidecar
        if isinstance(sidecar, dict) and (name := digest(sidecar)) not in found:
            found[name] = {key: sidecar[key] for key in _KEPT if key in sidecar}
            if file.with_suffix(".bval").is_file():
                weightings = np.array(file.with_suffix(".bval").read_text().split(), float)
                found[name]["bvals"] = np.unique(weightings.round()).astype(int).tolist()
    return found
