import itertools

import nibabel
import numpy as np
import pytest

from scansift.io import image_volume
from scansift.prep.noise import with_noise
from scansift.prep.orient import View, sharpest_plane
from scansift.prep.prepare import CONTEXT, NO_CHANGE, prepare
from scansift.prep.series import comparison_volume
from scansift.recipe import Recipe
from tests.builders import phantom

SLICING = Recipe.load().slices
ORIENTATIONS = [
    np.column_stack([axes, flips])
    for axes in itertools.permutations(range(3))
    for flips in itertools.product((1, -1), repeat=3)
]


def image(data, spacing_mm=(3, 3, 5)):
    return nibabel.Nifti1Image(data, np.diag([*spacing_mm, 1.0]))


def prepared(data, spacing_mm=(3, 3, 5), settings=SLICING):
    return prepare(image_volume(image(data, spacing_mm)), settings)


def gap(one, other):
    return np.abs(one.images.astype(int) - other.images)


@pytest.mark.parametrize("spacing_mm", [(3, 3, 3), (3, 3, 6), (6, 3, 3)])
def test_all_48_storage_orders_give_the_same_slices(spacing_mm):
    original = image(phantom((40, 44, 30)), spacing_mm)
    expected = prepare(image_volume(original), SLICING).images

    for orientation in ORIENTATIONS:
        stored = image_volume(original.as_reoriented(orientation))
        assert np.array_equal(prepare(stored, SLICING).images, expected)


@pytest.mark.parametrize("plane", ["axial", "coronal", "sagittal"])
def test_the_right_front_top_corner_is_shown_top_left_on_the_last_slice(plane):
    data = np.zeros((4, 5, 6), np.int16)
    data[-1, -1, -1] = 1
    view = View.of(image_volume(image(data)), plane)

    assert view.read([view.shape[0] - 1])[0, 0, 0] == 1


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "plane"),
    [
        ((50, 60, 60), (1, 1, 1), "axial"),
        ((12, 60, 60), (5, 1, 1), "sagittal"),
        ((60, 8, 60), (1, 1, 1), "coronal"),
        ((60, 30, 150), (4, 9, 3), "axial"),
    ],
)
def test_the_sharpest_plane_faces_slabs_and_thick_slices(shape, spacing_mm, plane):
    assert sharpest_plane(image_volume(image(np.zeros(shape, np.int16), spacing_mm))) == plane


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (37.5, 0), (1, 5000), (0.01, -3)])
def test_scale_and_offset_make_no_difference(scale, offset):
    data = phantom().astype(np.float32)

    assert gap(prepared(data * scale + offset), prepared(data)).max() <= 1


def test_hounsfield_units_get_a_fixed_window():
    data = phantom()
    units = np.select([data < 100, data > 900], [-1000, 1200], 50).astype(np.int16)

    result = prepared(units)

    assert result.context[CONTEXT.index("hounsfield")] == 1
    assert result.images[3, 0, 64, 64] == 128


def test_a_phase_image_is_not_taken_for_hounsfield_units():
    phase = np.random.default_rng(0).integers(-4096, 4096, (60, 64, 16)).astype(np.int16)
    phase[phantom() > 100] //= 50

    assert prepared(phase).context[CONTEXT.index("hounsfield")] == 0


def test_the_head_is_found_at_the_top_of_a_long_stack():
    data = np.concatenate([np.full((60, 64, 100), 500, np.int16), phantom((60, 64, 34))], axis=2)

    assert not any((each == 500).all() for each in prepared(data).voxels)


def test_empty_slices_are_not_shown_to_the_network():
    data = np.zeros((60, 64, 3), np.int16)
    data[..., 1] = phantom()[..., 8]

    assert len(prepared(data).images) == 1


@pytest.mark.parametrize("kind", ["salt-pepper", "impulses"])
def test_impulses_of_any_height_are_mended(kind):
    data = phantom((120, 128, 16))
    data[60, 60, 8] = 9000
    clean = image_volume(image(data))

    noisy = prepare(with_noise(clean, kind), SLICING)

    assert gap(noisy, prepare(clean, SLICING)).mean() < 1


@pytest.mark.parametrize(("weighted", "expected"), [([], 1), ([1, 2], 1), (range(4, 20), 5)])
def test_a_series_is_compared_with_its_first_very_different_volume(weighted, expected):
    data = phantom((30, 32, 8, 20))
    data[..., list(weighted)] //= 3

    assert comparison_volume(View.of(image_volume(image(data)), "axial"), 4) == expected


def test_only_a_series_has_change():
    data = phantom((60, 64, 16, 2))
    data[..., 1] //= 3

    assert prepared(data).images[3, 1, 64, 44] < 64
    assert (prepared(data[..., 0]).images[:, 1] == NO_CHANGE).all()


def test_fine_pixels_and_slice_spacing_are_hidden_from_the_network():
    contexts = [
        prepared(phantom(), mm).context for mm in [(0.5, 0.5, 1), (1.3, 1.3, 2.8), (3, 3, 3)]
    ]

    assert np.array_equal(contexts[0], contexts[1])
    assert contexts[2][CONTEXT.index("coarseness")] > 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (phantom() * 0, "blank"),
        ((phantom() > 400).astype(np.uint8), "2 distinct values: a mask"),
        (phantom() // 250, "label map"),
        ((np.indices((60, 64, 16))[:2] // 10).prod(axis=0).astype(np.int16), "label map"),
        (phantom((8, 9, 4)), "too small"),
    ],
)
def test_a_plain_cause_is_named(data, cause):
    assert cause in prepared(data).unfit.reason


def test_a_small_lesion_between_the_probed_slices_is_a_mask():
    data = np.zeros((60, 64, 120), np.uint8)
    data[20:24, 30:34, 36:39] = 1

    assert prepared(data, (1, 1, 1)).unfit.is_mask


def test_a_scan_with_few_grey_levels_is_no_label_map():
    assert prepared(phantom() // 12).unfit is None
