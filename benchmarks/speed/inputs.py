"""The folders that the benchmarks read, each made on first use."""

import gzip
import shutil
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.speed.dicom import FIELD_OF_VIEW_MM, Protocol, write_study
from benchmarks.speed.heads import head

STUDY = (  # 300 files
    Protocol("T1w", "jpeg-lossless", (224, 256, 160)),
    Protocol("T2w", "coronal", (320, 320, 30)),
    Protocol("T2w", "sagittal", (320, 320, 26)),
    Protocol("DWI", "dwi-4d-classic", (128, 128, 28), volumes=2),
    Protocol("ADC", "mixed-folder", (128, 128, 28)),
)


@dataclass(frozen=True)
class Inputs:
    """Makes inputs under `work`. `scale` multiplies every count."""

    work: Path
    scale: float

    def volumes(self, shape=(192, 192, 176), count=30):
        """Full-size T1w heads as .nii.gz."""

        def write(folder, number):
            write_nifti(folder / f"{number:03}.nii.gz", head("T1w", shape, seed=number))

        return self._folder("x".join(map(str, shape)), count, write)

    def tiny_volume(self):
        """A file on which a program can warm up."""
        return self.volumes((64, 64, 8), count=2) / "000.nii.gz"

    def classic_archive(self, studies=14):
        """Studies of five MR series, one file per slice."""
        return self._folder(
            "classic", studies, lambda folder, at: write_study(folder / f"{at:03}", STUDY, at)
        )

    def _folder(self, name, count, write):
        count = max(1, round(count * self.scale))
        folder = self.work / "inputs" / f"{name}-{count}"
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            for number in range(count):
                write(partial, number)
            partial.rename(folder)
        return folder


def write_nifti(path, voxels):
    """Compress at gzip's usual level, as dcm2niix does. nibabel's own level is lower."""
    affine = np.diag([*np.divide(FIELD_OF_VIEW_MM, voxels.shape[:3]), 1])
    path.write_bytes(gzip.compress(nib.Nifti1Image(voxels, affine).to_bytes(), compresslevel=6))
