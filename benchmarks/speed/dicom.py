"""Write whole series of real heads under real vendors' headers.

A header keeps all its elements, private ones too. Only those that say whose head it is, where it
lies and how large its picture is are replaced.
"""

from dataclasses import dataclass

import numpy as np
import pydicom
from pydicom import uid

from benchmarks.speed.heads import SHARED, enlarged, with_noise

FIELD_OF_VIEW_MM = (200, 220, 170)


@dataclass(frozen=True)
class Protocol:
    """One axial series of every study.

    Attributes:
        header: The folder of vendor DICOM whose first file lends its header.
    """

    label: str
    header: str
    shape: tuple[int, int, int]
    volumes: int = 1


def write_study(folder, protocols, subject):
    """Write each series into a folder of its own, as one file per slice."""
    for number, protocol in enumerate(protocols, start=1):
        (folder / str(number)).mkdir(parents=True)
        dataset = _series_header(protocol, subject, number)
        signal = enlarged(protocol.label, protocol.shape, subject + number)
        instance = 0
        for volume in range(protocol.volumes):
            voxels = with_noise(signal, [subject, number, volume])[::-1, ::-1].T
            for index, pixels in enumerate(voxels):
                instance += 1
                dataset.SOPInstanceUID = f"{dataset.SeriesInstanceUID}.{instance}"
                dataset.InstanceNumber, dataset.AcquisitionNumber = instance, volume + 1
                dataset.SliceLocation = f"{index * dataset.SliceThickness - 85:.3f}"
                dataset.ImagePositionPatient = [-100, -110, dataset.SliceLocation]
                dataset.add_new("PixelData", "OW", pixels.tobytes())
                file = folder / str(number) / f"{instance:04}.dcm"
                dataset.save_as(file, enforce_file_format=True)


def _series_header(protocol, subject, number):
    lent = pydicom.dcmread(min((SHARED / "dicom" / protocol.header).iterdir()))
    del lent.PixelData
    lent.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    across, down, between = np.divide(FIELD_OF_VIEW_MM, protocol.shape).round(3).tolist()
    study = f"2.25.{10**12 + subject}"
    lent.update(
        {
            "PatientName": f"Subject^{subject:03}",
            "PatientID": f"S{subject:03}",
            "PatientSex": "F",
            "PatientBirthDate": "",
            "PatientAge": "040Y",
            "BodyPartExamined": "BRAIN",
            "StudyDate": "20200101",
            "StudyInstanceUID": study,
            "FrameOfReferenceUID": f"{study}.0",
            "SeriesInstanceUID": f"{study}.{number}",
            "SeriesNumber": number,
            "Columns": protocol.shape[0],
            "Rows": protocol.shape[1],
            "PixelSpacing": [down, across],
            "SliceThickness": between,
            "SpacingBetweenSlices": between,
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        }
    )
    return lent
