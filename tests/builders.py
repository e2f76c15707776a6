"""Write real scan files for tests. Arrays are indexed (column, row, slice[, volume])."""

import itertools
import math
import struct
import zipfile
from pathlib import Path

import nibabel
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, uid

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# How scanners store an axial stack: columns to the left, rows to the back, slices upwards.
AXIAL = np.array([[-3.0, 0, 0, 96], [0, -3.0, 0, 96], [0, 0, 5.0, -40], [0, 0, 0, 1]])
PATIENT = {"PatientName": "Secret^Name", "PatientID": "ID-7741", "PatientBirthDate": "19610203"}


def phantom(shape=(60, 64, 16), seed=0):
    """Nested ellipsoids with noise, as int16. No two seeds or volumes are alike."""
    grid = np.meshgrid(*(np.linspace(-1, 1, n + 2)[1:-1] for n in shape[:3]), indexing="ij")
    radius = np.sqrt(sum(axis**2 for axis in grid))
    head = np.select(
        [radius < 0.2, radius < 0.55, radius < 0.75, radius < 0.85], [150, 800, 500, 950]
    )
    head = head.reshape(head.shape + (1,) * len(shape[3:]))
    return (head + np.random.default_rng(seed).integers(0, 40, shape)).astype(np.int16)


def write_nifti(path, data=None, affine=AXIAL, *, seed=0, **fields):
    """Write a `.nii` or `.nii.gz` and return its path. `fields` overwrite header fields."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = phantom(seed=seed) if data is None else data
    image = nibabel.Nifti1Image(data, affine, dtype=data.dtype)
    image.header.set_xyzt_units("mm", "sec")
    if fields:
        for name, value in fields.items():
            image.header[name] = value
        image = nibabel.Nifti1Image(data, None, image.header)
    image.to_filename(path)
    return path


def write_dicom_series(folder, data=None, affine=AXIAL, *, seed=0, prefix="IM", **tags):
    """Write a classic MR series, one file a slice, and return the paths in acquisition order.

    `tags` are DICOM keywords. None leaves one out, and a function gets (slice, volume).
    Each call makes a new series of the same patient and study.
    """
    data = phantom(seed=seed) if data is None else data
    data = data.reshape(*data.shape[:3], -1)
    series = _series_tags(data, affine)
    paths = []
    for volume, index in itertools.product(range(data.shape[3]), range(data.shape[2])):
        instance = {
            "InstanceNumber": len(paths) + 1,
            "AcquisitionNumber": volume + 1,
            "ImagePositionPatient": _position(affine, index),
            "PixelData": data[:, :, index, volume].T.tobytes(),
        }
        given = {key: tag(index, volume) if callable(tag) else tag for key, tag in tags.items()}
        path = Path(folder, f"{prefix}{len(paths) + 1:04}.dcm")
        paths.append(write_dicom(path, series | _plane_tags(affine) | instance | given))
    return paths


def write_enhanced_dicom(path, data=None, affine=AXIAL, *, echo_times=None, seed=0, **tags):
    """Write one multi-frame MR file. With `echo_times`, each volume is an echo."""
    data = phantom(seed=seed) if data is None else data
    data = data.reshape(*data.shape[:3], -1)
    plane = _plane_tags(affine)
    shared = dataset(
        PlaneOrientationSequence=[
            dataset(ImageOrientationPatient=plane.pop("ImageOrientationPatient"))
        ],
        PixelMeasuresSequence=[dataset(**plane)],
    )
    frames = [
        dataset(
            PlanePositionSequence=[dataset(ImagePositionPatient=_position(affine, index))],
            FrameContentSequence=[dataset(TemporalPositionIndex=volume + 1)],
            MREchoSequence=[dataset(EffectiveEchoTime=echo_times[volume] if echo_times else 9.0)],
        )
        for volume, index in itertools.product(range(data.shape[3]), range(data.shape[2]))
    ]
    enhanced = {
        "SOPClassUID": uid.EnhancedMRImageStorage,
        "NumberOfFrames": len(frames),
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
        "PixelData": data.T.tobytes(),
    }
    return write_dicom(path, _series_tags(data, affine) | enhanced | tags)


def write_mosaic(folder, data, *, counted=True, normal=(0, 0, 1), **tags):
    """Write axial volumes as Siemens mosaics, and return the first one's path.

    Without `counted` they have no private tags, and without `normal` no CSA header.
    """
    data = data.reshape(*data.shape[:3], -1)
    columns, rows, slices, volumes = data.shape
    across = math.ceil(math.sqrt(slices))
    tiles = np.pad(data, [(0, 0), (0, 0), (0, across**2 - slices), (0, 0)])
    sheets = tiles.reshape(columns, rows, across, across, volumes).transpose(3, 0, 2, 1, 4)
    sheets = sheets.reshape(across * columns, across * rows, 1, volumes)
    corner = nibabel.affines.from_matvec(np.eye(3), np.array([columns, rows, 0]) * (1 - across) / 2)
    mosaic = {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"], "SpacingBetweenSlices": 5}
    paths = write_dicom_series(folder, sheets, AXIAL @ corner, **mosaic | tags)
    for path in paths if counted else ():
        add_private(path, 0x19, "SIEMENS MR HEADER", {0x0A: ("US", slices)})
        if normal:
            csa = _csa(NumberOfImagesInMosaic=[slices], SliceNormalVector=normal)
            add_private(path, 0x29, "SIEMENS CSA HEADER", {0x10: ("OB", csa)})
    return paths[0]


def _csa(**entries):
    content = struct.pack("<4s4s2I", b"SV10", b"\4\3\2\1", len(entries), 77)
    for name, values in entries.items():
        content += struct.pack("<64sI4s3I", name.encode(), len(values), b"FD", 4, len(values), 77)
        for value in values:
            content += struct.pack("<4I8s", 8, 8, 77, 8, str(value).encode())
    return content


def add_private(path, group, creator, elements):
    """Add a private block to a file, from a map of each element's last byte to (VR, value)."""
    header = dcmread(path)
    block = header.private_block(group, creator, create=True)
    for offset, (vr, value) in elements.items():
        block.add_new(offset, vr, value)
    header.save_as(path)


def write_dicom(path, tags):
    """Write one file from DICOM keywords, among which may be `TransferSyntaxUID`."""
    tags = {"SOPInstanceUID": uid.generate_uid(), **tags}
    meta = FileMetaDataset()
    meta.TransferSyntaxUID = tags.pop("TransferSyntaxUID", uid.ExplicitVRLittleEndian)
    instance = dataset(**tags)
    instance.file_meta = meta
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    instance.save_as(path, enforce_file_format=True)
    return Path(path)


def dataset(**tags):
    """A DICOM data set of those tags that are not None."""
    result = Dataset()
    result.update({keyword: value for keyword, value in tags.items() if value is not None})
    return result


def write_zip(path, folder):
    """Pack all that is under a folder."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(Path(folder).rglob("*")):
            archive.write(file, file.relative_to(folder))
    return Path(path)


def truncate(path, keep=0.5):
    """Cut a file short, as an interrupted copy does."""
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(len(content) * keep)])
    return Path(path)


def _series_tags(data, affine):
    assert data.dtype.kind in "iu", "DICOM stores integers"
    return PATIENT | {
        "SOPClassUID": uid.MRImageStorage,
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=["study"]),
        "SeriesInstanceUID": uid.generate_uid(),
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "Modality": "MR",
        "SeriesNumber": 1,
        "SeriesDescription": "series",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "Columns": data.shape[0],
        "Rows": data.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * data.itemsize,
        "BitsStored": 8 * data.itemsize,
        "HighBit": 8 * data.itemsize - 1,
        "PixelRepresentation": int(data.dtype.kind == "i"),
    }


def _plane_tags(affine):
    axes = (RAS_TO_LPS @ affine)[:3, :3]
    sizes = np.linalg.norm(axes, axis=0)
    return {
        "ImageOrientationPatient": _decimals((axes / sizes).T[:2].ravel()),
        "PixelSpacing": _decimals(sizes[[1, 0]]),
        "SliceThickness": _decimals(sizes)[2],
    }


def _position(affine, index):
    return _decimals((RAS_TO_LPS @ affine @ [0, 0, index, 1])[:3])


def _decimals(values):
    return [f"{value:.6f}" for value in values]
