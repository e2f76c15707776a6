import numpy as np
import pytest
from scipy import ndimage

from benchmarks.screening import faults, series
from scansift.prep.orient import View
from scansift.records import Volume
from scansift.screening.result import Fault
from scansift.screening.series import series_defects
from tests.screening.phantoms import head, qc_scan

SMALL = head(0, (64, 72, 20))
HEAD = ndimage.gaussian_filter(SMALL.values, (0.8, 0.8, 0))  # as smooth as echo-planar images are
GRID = np.indices(HEAD.shape) / np.reshape(HEAD.shape, (3, 1, 1, 1))


def series_of(volumes):
    rng = np.random.default_rng(0)
    noisy = [faults.rician(each, 8, rng).astype(np.float32) for each in volumes]

    def read(axis, indices, number):
        return np.moveaxis(noisy[number], axis, 0)[list(indices)]

    return Volume(HEAD.shape, SMALL.volume.affine, read, len(noisy))


def bold(count=20):
    return series_of([HEAD * (1 + 0.002 * number) for number in range(count)])


def diffusion(b_values=(0, *[1] * 9, 0, *[2, 1] * 5)):
    """Fluid fades fastest, and the fibres' direction turns across the head."""
    fluid = np.clip(HEAD / 900, 0, 1) ** 2
    return series_of(
        HEAD * np.exp(-b * (0.6 + 0.7 * fluid + 0.4 * np.cos(9 * GRID[0] + 5 * GRID[1] + n) ** 2))
        for n, b in enumerate(b_values)
    )


def defects(volume):
    return series_defects(View.of(volume, "axial"))


@pytest.mark.parametrize(
    "good",
    [
        bold,
        diffusion,
        lambda: diffusion((0, 1)),
        lambda: diffusion((1, 1, 1, 0, 1, 1, 1)),
        lambda: series_of([4 * HEAD**0.5 * 30, *[HEAD, 0.99 * HEAD] * 5]),  # ASL, M0 first
        lambda: series_of(HEAD * np.exp(-echo * (1 - HEAD / 2000) / 3) for echo in range(6)),
        lambda: series_of(HEAD * (1 + np.sin(n / 4) / 20) for n in range(60)),
    ],
)
def test_volumes_that_differ_by_design_are_no_fault(good):
    assert defects(good()) == []


@pytest.mark.parametrize("good", [bold, diffusion])
@pytest.mark.parametrize("index", [None, 11])
@pytest.mark.parametrize(
    ("fault", "names"),
    [
        (series.blank, (Fault.BLANK_VOLUME, Fault.BLANK_SLICES)),
        (series.striped, (Fault.SPIKE,)),
        (series.shifted, (Fault.SHIFT,)),
        (lambda voxels, _: voxels * 1.8, (Fault.SPIKE,)),
    ],
)
def test_fault_is_named_with_its_volume_and_slice(good, index, fault, names):
    (defect,) = defects(series.spoiled(good(), fault, 6, index, seed=1))

    assert defect.fault in names
    assert ("volume 7" if index is None else "slice 12 of volume 7") in defect.sign


@pytest.mark.parametrize("number", [0, 19])
@pytest.mark.parametrize("fault", series.NAMED)
def test_first_and_last_volumes_are_checked_too(fault, number):
    assert [d.volume for d in defects(series.spoiled(bold(), fault, number, None, 2))] == [number]


def test_volumes_whose_every_other_slice_is_dimmed_are_found():
    volumes = [diffusion().read(2, range(20), n).transpose(1, 2, 0).copy() for n in range(21)]
    for number in (5, 11, 12):
        volumes[number][..., ::2] *= 0.5

    found = {(each.fault, each.volume) for each in defects(series_of(volumes))}

    assert found == {(Fault.DIMMED_SLICE, number) for number in (5, 11, 12)}


def test_head_that_moves_and_stays_is_found_where_it_moved():
    (defect,) = defects(series_of([HEAD] * 12 + [np.roll(HEAD, 2, 1)] * 8))

    assert (defect.fault, defect.volume) == (Fault.SHIFT, 12)


def test_early_frames_of_a_tracer_may_be_empty():
    frames = series_of([HEAD * 0, *[HEAD] * 5])

    assert qc_scan(frames, "BOLD").defects[0].fault is Fault.BLANK_VOLUME
    assert not qc_scan(frames, "FDG-PET").defects
