"""Made-up deliveries for the walk-throughs. Their scans are altered copies of the samples."""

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

CT, BOLD, ABDOMEN, ULTRASOUND = "head CT", "BOLD series", "abdominal MR", "ultrasound"

_SIDECAR = {"Modality": "MR", "TaskName": "rest", "RepetitionTime": 2, "EchoTime": 0.03}
_WARP_PX, _WARP_WIDTH_PX = 1.5, 4
_DATES = {"baseline": "20240108", "month3": "20240408"}
_BLANK = "week1/york/203/baseline/series3.nii.gz"
_NO_HEAD = "week1/leeds/102/baseline/series4.dcm"
_TABLES = {
    "decisions.csv": f"path,label,good\n{_NO_HEAD},abdomen,\n{_BLANK},,no\n",
    "rejected.csv": f"path,good\n{_BLANK},no\nother-study/bath/901/baseline/series3.nii.gz,no\n",
    "codes.csv": "source,subject\n7001,S01\n7002,S02\n7003,S03\n",
}


class _Scan(NamedTuple):
    visit: str
    sample: str
    number: int
    blank_slices: bool = False
    head: int | None = None  # if it is not its subject's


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
_OTHER_STUDY = (_Scan("bath/901/baseline", BOLD, 3, head=101), _Scan("bath/902/baseline", BOLD, 3))
_DUMP = (
    *(_Scan(f"disc/{patient}/baseline", CT, 2) for patient in range(7001, 7005)),
    _Scan("disc/7002/baseline", ABDOMEN, 4),
    _Scan("disc/7003/baseline", ULTRASOUND, 5),
    _Scan("disc/7004/baseline", ABDOMEN, 4),  # It is cut short.
)


def lay_out(folder: str | os.PathLike[str]) -> Path:
    """Write the deliveries and the tables that the walk-throughs use, and return their folder.

    Raises:
        ScansiftError: The folder is neither new nor empty.
    """
    folder = prepare_folder(folder)
    if any(folder.iterdir()):
        raise ScansiftError(f"{folder} is not empty. Give a new folder.")
    samples = {description: file for file, description in sample_files().items()}
    random = np.random.default_rng(0)
    with explaining_failure(folder), tempfile.TemporaryDirectory() as scratch:
        unzipped, disc = Path(scratch, "week2"), Path(scratch, "dump")
        deliveries = {folder / "week1": _WEEK_1, unzipped: _WEEK_2, disc: _DUMP}
        for root, scans in (deliveries | {folder / "other-study": _OTHER_STUDY}).items():
            for scan in scans:
                write = _write_nifti if scan.sample == BOLD else _write_dicom
                stem = prepare_folder(root / scan.visit) / f"series{scan.number}"
                write(scan, samples[scan.sample], stem, random)
        shutil.make_archive(str(folder / "week2"), "zip", unzipped)
        _flatten(disc, prepare_folder(folder / "dump"))
        for name, text in _TABLES.items():
            (folder / name).write_text(text, encoding="utf-8")
    return folder


def _flatten(tree: Path, dump: Path) -> None:
    """Number the files as a disc does, and cut the last one short."""
    for number, file in enumerate(sorted(tree.rglob("*.dcm")), 1):
        shutil.move(file, last := dump / f"IM{number:06}")
    os.truncate(last, last.stat().st_size - 1000)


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
    voxels = _altered(
        _of_person(np.asarray(source.dataobj), scan.head or int(stem.parts[-3])), random
    )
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
    if scan.sample != ULTRASOUND:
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
