"""Read MGH, MINC, PAR/REC and images in memory, through nibabel."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.fileholders import FileHolder
from nibabel.openers import ImageOpener

from scansift.errors import ScanError
from scansift.io.arrays import Stored, array_volume, split_shape
from scansift.io.compression import check_claim, check_gzip_size, verify
from scansift.io.formats.nifti_header import parse_header
from scansift.io.geometry import NO_VOXEL_SIZE, UNORIENTED, in_millimetres
from scansift.io.remarks import NOTHING, Remarks, doubt
from scansift.records import Volume

_HDF5_MAGIC = b"\x89HDF"
_MGH_PLACED = slice(28, 30)  # If this flag is not set, nibabel makes up a geometry.


def open_with_nibabel(format: str, files: Sequence[str]) -> Volume:
    """Open a file, or a header and the file of its voxels."""
    path = Path(files[-1])
    with path.open("rb") as voxels:
        hdf5 = format == "minc" and voxels.read(len(_HDF5_MAGIC)) == _HDF5_MAGIC
    if hdf5:
        _refuse_outside_data(files[0])
    if format != "parrec":  # Of the others, nibabel reads past the voxels to open the header.
        check_gzip_size(path)
    image = _load(files)
    split_shape(_spatial_first(image))
    claimed = math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
    if hdf5:
        check_claim(claimed, path.stat().st_size)
    else:
        verify(path, claimed)
    if format == "mgh":
        with ImageOpener(files[0]) as file:
            if int.from_bytes(file.read(_MGH_PLACED.stop)[_MGH_PLACED], signed=True) <= 0:
                return from_nibabel(image, NO_VOXEL_SIZE + UNORIENTED)
    return from_nibabel(image)


def from_nibabel(image: Any, remarks: Remarks = NOTHING) -> Volume:
    """Wrap a nibabel image, reading one volume at a time through its proxy."""
    if not isinstance(image, nibabel.spatialimages.SpatialImage):
        raise ScanError(f"A {type(image).__name__} is not an image of voxels.")
    shape, affine = _spatial_first(image), image.affine
    if isinstance(image, nibabel.Nifti1Pair):
        header = parse_header(image.header.binaryblock)
        stated = image.header.get_best_affine()  # type: ignore[no-untyped-call]
        if affine is None or np.allclose(affine, stated, equal_nan=True):
            affine, remarks = header.affine, header.remarks
    elif isinstance(image, nibabel.AnalyzeImage):
        remarks = UNORIENTED
    elif isinstance(image, nibabel.parrec.PARRECImage):
        remarks = _parrec_remarks(image.header)
    elif minc := getattr(image.dataobj, "minc_file", None):
        axes = [minc._dims[minc._dim_names.index(name)] for name in minc._spatial_dims]
        affine, remarks = in_millimetres(affine, [getattr(axes[0], "units", b"").decode()] * 3)
        if not all(hasattr(axis, "step") for axis in axes):
            remarks += NO_VOXEL_SIZE

    def load(volume: int) -> Stored:
        if _is_time_first(image):
            return np.asarray(image.dataobj[volume])
        later = np.unravel_index(volume, shape[3:], order="F") if shape[3:] else ()
        return np.asarray(image.dataobj[(..., *map(int, later))])

    return array_volume(load, shape, affine, remarks=remarks)


def _load(files: Sequence[str]) -> Any:
    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # It prints each repair.
    if len(files) == 1:
        return nibabel.load(files[0])
    # The halves may differ in letter case, where nibabel would not find them.
    holders = {"header": FileHolder(files[0]), "image": FileHolder(files[1])}
    return nibabel.parrec.PARRECImage.from_file_map(holders, strict_sort=True)  # type: ignore[no-untyped-call]


def _parrec_remarks(header: Any) -> Remarks:
    """Compare the plan, by which alone nibabel places a stack, with each slice's own position."""
    images, remarks = header.image_defs, NOTHING
    if any(np.ptp(images[name]) for name in ("echo number", "image_type_mr")):
        remarks += doubt("The file holds several echoes or image types, read as one series.")
    step = header.get_affine()[:3, 2]
    centres = images["image offcentre"] @ nibabel.parrec.PSL_TO_RAS[:3, :3].T
    starts = centres - np.outer(images["slice number"], step)
    if np.ptp(starts, axis=0).max() > np.linalg.norm(step) / 2:
        remarks += doubt("Its slices do not lie where the header's plan puts them.", assumed=True)
    return remarks


def _is_time_first(image: Any) -> bool:
    return isinstance(image, nibabel.Minc1Image) and len(image.shape) == 4


def _spatial_first(image: Any) -> tuple[int, ...]:
    shape = tuple(map(int, image.shape))
    return (*shape[1:], shape[0]) if _is_time_first(image) else shape


def _refuse_outside_data(location: str) -> None:
    """Refuse HDF5 that refers to other files, which would let an upload read the server's."""
    try:
        import h5py
    except ImportError:
        raise ScanError("Reading MINC 2 needs h5py. Run: pip install 'scansift[minc]'") from None

    def leads_out(name: str, link: object) -> bool | None:
        if not isinstance(link, h5py.HardLink):
            return True
        node = file[name]
        return (isinstance(node, h5py.Dataset) and bool(node.external or node.is_virtual)) or None

    with h5py.File(location) as file:
        if file.visititems_links(leads_out):
            raise ScanError("The MINC file refers to data outside itself, which is not followed.")
