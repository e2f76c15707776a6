"""Scans that are only a header, for the tests of physics and names."""

from scansift.records import Scan


def series(description=None, **header):
    return Scan("T2/IM_T2_0001", (), "dicom", description, {"Modality": "MR", **header})


def nifti(path, **header):
    return Scan(path, (), "nifti", header.get("SeriesDescription"), header)


def timed(codes, tr, te, ti=None, flip=None, **more):
    """Return an MR header with its times given in ms."""
    times = {"RepetitionTime": tr, "EchoTime": te, "InversionTime": ti}
    header = {key: each / 1000 for key, each in times.items() if each}
    return {"ScanningSequence": codes, "FlipAngle": flip, **header, **more}
