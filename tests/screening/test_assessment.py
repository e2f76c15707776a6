from dataclasses import replace

import nibabel
import numpy as np
import pytest

from benchmarks.screening import faults
from scansift.io import image_volume
from scansift.screening.assessment import assess
from scansift.screening.groups import given_groups
from scansift.screening.result import Fault
from tests.screening.phantoms import RECIPE, head, heads, qc_scan, spoiled


@pytest.fixture(scope="module")
def group():
    return given_groups(heads(), 0.01).groups[0]


def judged(scan, group):
    return assess([qc_scan(scan)], [group])[0]


def test_good_scans_pass(group):
    assessments = assess([qc_scan(head(person)) for person in range(100, 130)], [group])

    assert sum(assessment.flagged for assessment in assessments) <= 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (faults.wrong_plane, Fault.WRONG_PLANE),
        (faults.no_anatomy, Fault.NO_ANATOMY),
        (faults.out_of_view, Fault.OUT_OF_VIEW),
        (faults.upside_down, Fault.UPSIDE_DOWN),
        (faults.blank_slab, Fault.BLANK_SLICES),
        (faults.ghosting, Fault.GHOSTING_OR_BLUR),
        (faults.blur, Fault.GHOSTING_OR_BLUR),
        (faults.noise, Fault.NOISE),
    ],
)
def test_each_fault_is_flagged_by_its_name(group, fault, name, seed):
    assessment = judged(spoiled(fault, seed=seed), group)

    assert assessment.flagged
    assert assessment.fault is name


def test_other_tissue_brightness_is_another_contrast(group):
    scan = head(99)
    assessment = judged(scan.holding(np.interp(scan.values, [0, 500, 900], [0, 800, 900])), group)

    assert (assessment.flagged, assessment.fault) == (True, Fault.ANOTHER_CONTRAST)


def test_noise_is_found_inside_a_masked_background(group):
    mask = head(99).values > 200

    assert judged(head(99).holding(spoiled(faults.noise).values * mask), group).fault is Fault.NOISE


@pytest.mark.parametrize("lost", [np.s_[:, :, 12:], np.s_[:, 30:36], np.s_[:, :, 7]])
def test_blank_part_is_found_wherever_it_lies(group, lost):
    scan = head(99)
    scan.values[lost] = 0

    assert judged(scan, group).fault is Fault.BLANK_SLICES


@pytest.mark.parametrize("shape", [(64, 72, 20), (1, 1, 1), (2, 2, 2), (300, 3, 1), (40, 40, 1)])
@pytest.mark.parametrize("value", [0, -7, 1e30])
def test_constant_volume_of_any_shape_has_no_anatomy(group, shape, value):
    assessment = judged(head(0).holding(np.full(shape, value)), group)

    assert (assessment.flagged, assessment.fault) == (True, Fault.NO_ANATOMY)
    assert np.isfinite(assessment.score)


def test_storage_order_and_units_do_not_change_the_score(group):
    scan = head(99)
    image = nibabel.Nifti1Image(scan.values * 30 + 500, scan.volume.affine)
    stored = image_volume(image.as_reoriented([[2, -1], [0, 1], [1, -1]]))
    other = qc_scan(stored)

    assert assess([other], [group])[0].score == pytest.approx(judged(scan, group).score, abs=0.2)


def test_reference_is_scored_as_if_it_were_not_one(group):
    first, *others = group.references.scans
    without = replace(group, references=replace(group.references, scans=others))
    scan = [first]

    (own,), (outside,) = assess(scan, [group]), assess(scan, [without])

    assert own.score == pytest.approx(outside.score, abs=0.3)
    assert own.nearest is not first


def test_worst_slice_is_the_spoiled_one(group):
    scan = head(99)
    scan.values[..., 12:] = spoiled(faults.noise).values[..., 12:]

    assert judged(scan, group).worst == RECIPE.slices - 1


def test_fine_3d_scan_has_no_wrong_plane_to_be_in():
    voxels = head(0, (64, 72, 60)).values

    def plane(*spacing_mm):
        return qc_scan(faults.Voxels(voxels, spacing_mm)).features.plane

    assert plane(1.5, 0.9, 0.9) == "axial"
    assert plane(4, 0.9, 0.9) == "sagittal"
