"""Merge SynthSeg's label maps into the tissue maps that the simulator paints."""

from collections.abc import Mapping
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from benchmarks.sources.git import NotRebuiltError

# For each tissue, in order from 0, its labels in FreeSurfer's and CHARM's look-up tables.
_LABELS = {
    "air": (0, 501, 517),
    "white matter": (2, 41, 7, 46, 16, 28, 60, 85, 512),
    "cortex": (3, 42, 17, 53, 18, 54),
    "ventricles": (4, 43, 5, 44, 14, 15, 72),
    "outer CSF": (24, 520),
    "striatum": (11, 50, 12, 51, 26, 58),
    "thalamus": (10, 49),
    "pallidum": (13, 52),
    "cerebellar cortex": (8, 47),
    "lesion": (25, 57, 77),
    "choroid plexus and small vessels": (30, 62, 31, 63, 136, 137, 163, 164),
    "artery": (502,),
    "vein and sinus": (514,),
    "eye": (506,),
    "soft tissue": (507, 508, 530),
    "mucosa": (509,),
    "scalp": (511,),
    "cortical bone": (515,),
    "marrow": (516,),
}


def rebuild(row: Mapping[str, str], repository: Path, file: Path) -> None:
    """Write one tissue map, in RAS and cropped to the head.

    Raises:
        NotRebuiltError: The original has a label that belongs to no tissue.
    """
    original = nib.as_closest_canonical(nib.load(repository / row["source_path"]))
    labels = np.asarray(original.dataobj).astype(int)
    tissues = np.full(labels.shape, len(_LABELS), np.uint8)
    for tissue, members in enumerate(_LABELS.values()):
        tissues[np.isin(labels, members)] = tissue
    if strange := np.unique(labels[tissues == len(_LABELS)]).tolist():
        raise NotRebuiltError(f"No tissue is known for its labels {strange}.")
    (head,) = ndimage.find_objects((tissues > 0).astype(np.uint8))
    nib.save(nib.Nifti1Image(tissues, original.affine).slicer[head], file)
