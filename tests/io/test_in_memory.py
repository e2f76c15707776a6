"""Each library's image gives the voxels and geometry of the file that it loaded."""

import nibabel
import numpy as np
import pytest
import SimpleITK
import torch
import torchio
from monai import transforms
from monai.data import MetaTensor, list_data_collate

from scansift.errors import ScanError
from scansift.io import image_volume, is_image
from tests.builders import AXIAL, phantom, write_nifti
from tests.io.reading import voxels

OBLIQUE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.3, 0.2, 1)) @ AXIAL
LOADERS = {
    "nibabel": nibabel.load,
    "SimpleITK": SimpleITK.ReadImage,
    "TorchIO": torchio.ScalarImage,
    "MONAI": transforms.LoadImage(),
    "MONAI, channels first": transforms.LoadImage(ensure_channel_first=True),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", LOADERS)
@pytest.mark.parametrize("shape", [(9, 8, 7), (9, 8, 7, 2)])
def test_image_is_where_its_file_says(tmp_path, library, shape):
    image = LOADERS[library](str(write_nifti(tmp_path / "a.nii", phantom(shape), OBLIQUE)))

    volume = image_volume(image)

    assert is_image(image)
    np.testing.assert_array_equal(voxels(volume), phantom(shape))
    np.testing.assert_allclose(volume.affine, OBLIQUE, atol=1e-4)
    assert volume.doubts + volume.notes == ()


@pytest.mark.filterwarnings("ignore")
def test_transformed_monai_image_keeps_its_place(tmp_path):
    image = LOADERS["MONAI, channels first"](write_nifti(tmp_path / "a.nii", phantom((9, 8, 7))))
    canonical = nibabel.as_closest_canonical(nibabel.load(tmp_path / "a.nii"))

    volume = image_volume(transforms.Orientation("RAS")(image))

    np.testing.assert_array_equal(voxels(volume), canonical.get_fdata())
    np.testing.assert_allclose(volume.affine, canonical.affine)
    with pytest.raises(ScanError, match="batch"):
        image_volume(list_data_collate([image, image]))


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
def test_bare_array_is_slices_rows_and_columns_with_no_geometry(wrap):
    volume = image_volume(wrap(phantom((9, 8, 7)).T))

    np.testing.assert_array_equal(voxels(volume), phantom((9, 8, 7)))
    assert volume.affine is None


def test_monai_tensor_that_was_given_no_affine_has_no_geometry():
    assert image_volume(MetaTensor(phantom((9, 8, 7)))).affine is None


@pytest.mark.parametrize("components", [1, 2])
def test_simpleitk_slice_and_vector_image(components):
    data = phantom((9, 8, 1, components))
    image = SimpleITK.GetImageFromArray(data[:, :, 0].swapaxes(0, 1).squeeze(), components > 1)
    image.SetSpacing((2, 3))

    volume = image_volume(image)

    np.testing.assert_array_equal(voxels(volume).squeeze(), data.squeeze())
    np.testing.assert_allclose(volume.affine, np.diag([-2, -3, 1, 1]))


@pytest.mark.parametrize("thing", ["a.nii", [np.zeros((9, 9))], 3, np.zeros(9)])
def test_anything_else_is_refused_by_name(thing):
    with pytest.raises(ScanError, match=r"not an image|but a scan is"):
        image_volume(thing)
