"""A made-up trial for the tutorial, whose scans are altered copies of the demo's samples."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scansift.api.demo import sample_files
from scansift.atomic import explaining_failure, prepare_folder
from scansift.errors import ScansiftError
from scansift.screening.grids import smoothed

CT, BOLD, ABDOMEN = "head CT", "BOLD series", "abdominal MR"

_SIDECAR = {"Modality": "MR", "TaskName": "rest", "RepetitionTime": 2, "EchoTime": 0.03}
_WARP_PX, _WARP_WIDTH_PX = 1.5, 4
_DATES = {"baseline": "20240108", "month3": "20240408"}
_DECISIONS = """path,label,good
week1/leeds/102/baseline/series4.dcm,abdomen,
week1/york/203/baseline/series3.nii.gz,,no
"""


class _Scan(NamedTuple):
    visit: str
    sample: str
    number: int
    blank_slices: bool = False


def _visit(visit: str) -> list[_Scan]:
    return [_Scan(visit, CT, 2), _Scan(visit, BOLD, 3)]


_COMPLETE_SUBJECTS = (
    *("leeds/101", "leeds/102", "leeds/103", "leeds/105"),
    *("york/201", "york/202", "york/204", "york/205"),
)
_WEEK_1 = (
    *(scan for subject in _COMPLETE_SUBJECTS for scan in _visit(f"{subject}/baseline")),
    _Scan("leeds/102/baseline", ABDOMEN, 4),
    _Scan("leeds/104/baseline", BOLD, 3),  # its CT comes late
    _Scan("york/203/baseline", CT, 2),
    _Scan("york/203/baseline", BOLD, 3, blank_slices=True),
)
_WEEK_2 = (
    _Scan("leeds/104/baseline", CT, 2),
    _Scan("york/203/baseline", BOLD, 5),
    *_visit("leeds/101/month3"),
    _Scan("leeds/101/month3", ABDOMEN, 4),
)


def lay_out(folder: str | os.PathLike[str]) -> Path:
    """Write the tutorial's `week1/`, `week2.zip` and `decisions.csv`, and return their folder.

    Raises:
        ScansiftError: The folder is neither new nor empty.
    """
    folder = prepare_folder(folder)
    if any(folder.iterdir()):
        raise ScansiftError(f"{folder} is not empty. Give a new folder.")
    samples = {description: file for file, description in sample_files().items()}
    random = np.random.default_rng(0)
    with explaining_failure(folder), tempfile.TemporaryDirectory() as unzipped:
        for root, scans in ((folder / "week1", _WEEK_1), (Path(unzipped), _WEEK_2)):
            for scan in scans:
                write = _write_nifti if scan.sample == BOLD else _write_dicom
                stem = prepare_folder(root / scan.visit) / f"series{scan.number}"
                write(scan, samples[scan.sample], stem, random)
        shutil.make_archive(str(folder / "week2"), "zip", unzipped)
        (folder / "decisions.csv").write_text(_DECISIONS, encoding="utf-8")
    return folder


def _altered(voxels: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """Add faint noise, so that no two scans are the same."""
    noisy = voxels + random.integers(0, 4, voxels.shape) * (voxels > voxels.min())
    return np.asarray(noisy, voxels.dtype)


def _of_person(voxels: NDArray[Any], person: int) -> NDArray[Any]:
    """Warp each slice in a person's own way, or screening would find one head under them all."""
    shape, random = voxels.shape[:3], np.random.default_rng(person)
    places = np.indices(shape)
    for axis in (0, 1):
        moves = smoothed(random.standard_normal(shape), (_WARP_WIDTH_PX, _WARP_WIDTH_PX, 4))
        moved = np.round(places[axis] + _WARP_PX * moves / moves.std())
        places[axis] = moved.clip(0, shape[axis] - 1)
    return np.asarray(voxels[tuple(places)])


def _write_nifti(scan: _Scan, sample: str, stem: Path, random: np.random.Generator) -> None:
    from nibabel.nifti1 import Nifti1Image

    source = Nifti1Image.from_filename(sample)
    voxels = _altered(_of_person(np.asarray(source.dataobj), int(stem.parts[-3])), random)
    if scan.blank_slices:
        voxels[:, :, 8:15] = 0
    image: Any = Nifti1Image(voxels, source.affine)  # type: ignore[no-untyped-call]
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = _SIDECAR["RepetitionTime"]
    image.to_filename(stem.with_suffix(".nii.gz"))
    stem.with_suffix(".json").write_text(json.dumps(_SIDECAR), encoding="utf-8")


def _write_dicom(scan: _Scan, sample: str, stem: Path, random: np.random.Generator) -> None:
    from pydicom import dcmread
    from pydicom.uid import generate_uid

    image = dcmread(sample)
    pixels = _altered(image.pixel_array, random)
    image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
    image.PatientID = image.PatientName = scan.visit.split("/")[1]
    image.PatientBirthDate = image.PatientSex = image.PatientAge = ""
    image.StudyDate = _DATES[stem.parent.name]
    image.SeriesNumber = scan.number
    image.StudyInstanceUID = generate_uid(entropy_srcs=[scan.visit])
    image.SeriesInstanceUID = generate_uid(entropy_srcs=[scan.visit, stem.name])
    image.SOPInstanceUID = generate_uid(entropy_srcs=[scan.visit, stem.name, "1"])
    image.save_as(stem.with_suffix(".dcm"), enforce_file_format=True)
