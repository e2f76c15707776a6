from dataclasses import replace

import nibabel
import numpy as np
import pytest

from benchmarks.screening import faults, local
from scansift.io import image_volume
from scansift.screening.assessment import assess
from scansift.screening.groups import given_groups
from scansift.screening.result import Fault
from tests.screening.phantoms import T2W, head, heads, limb, limbs, qc_scan, spoiled


@pytest.fixture(scope="module")
def group():
    return given_groups(heads(), 0.01).groups[0]


def judged(scan, group, label="T1w"):
    return assess([qc_scan(scan, label)], [group], 0.01)[0]


def test_good_scans_pass(group):
    assert not any(judged(head(person), group).flagged for person in range(50, 60))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (faults.no_anatomy, Fault.NO_ANATOMY),
        (faults.out_of_view, Fault.OUT_OF_VIEW),
        (faults.upside_down, Fault.UPSIDE_DOWN),
        (faults.blank_slab, Fault.BLANK_SLICES),
        (faults.ghosting, Fault.GHOSTING_OR_BLUR),
        (faults.blur, Fault.GHOSTING_OR_BLUR),
        (faults.noise, Fault.NOISE),
        (local.void, Fault.SIGNAL_VOID),
        (local.faded_side, Fault.SIGNAL_LOSS),
    ],
)
def test_each_fault_is_flagged_by_its_name(group, fault, name, seed):
    assessment = judged(spoiled(fault, seed=seed), group)

    assert assessment.flagged
    assert assessment.fault is name


def test_slices_of_another_plane_are_found_by_the_header_or_by_the_head(group):
    fine = head(99, (128, 128, 128))
    sagittal = faults.Voxels(fine.values[::4], np.multiply(fine.spacing_mm, (4, 1, 1)))
    mislabelled = faults.Voxels(sagittal.values.swapaxes(0, 2), sagittal.spacing_mm[::-1])

    found = [judged(each, group) for each in (sagittal, mislabelled)]

    assert {(each.flagged, each.fault) for each in found} == {(True, Fault.WRONG_PLANE)}


def test_references_find_what_passes_alone(group):
    scan = qc_scan(head(99).holding(faults.rician(head(99).values, 40, np.random.default_rng(0))))

    assert [assess([scan], each, 0.01)[0].flagged for each in ([], [group])] == [False, True]


def test_another_contrast_is_found_by_its_label_or_by_its_values(group):
    darker = head(99, contrast=(1, 0.4, 0.35, 0.35, 0.15, 0.6, 0.35, 0.45, 0.4))

    found = [judged(head(99, contrast=T2W), group, "T2w"), judged(darker, group)]

    assert {(each.flagged, each.fault) for each in found} == {(True, Fault.ANOTHER_CONTRAST)}


def test_a_corrected_label_is_no_other_contrast_than_the_references_that_look_the_same(group):
    corrected = qc_scan(head(99), "T1w-post", possible=("T1w",))

    assert not assess([corrected], [group], 0.01)[0].flagged


def test_another_body_part_is_judged_against_its_references_and_its_void_is_marked():
    (group,) = given_groups(limbs(), 0.01).groups
    hollow, turned = limb(50), limb(50).holding(limb(50).values[:, ::-1])
    hollow.values[20:55, 25:60, 3:13] = 0

    sound, void, upside_down = (judged(s, group, "non-head") for s in (limb(50), hollow, turned))

    assert [each.flagged for each in (sound, void, upside_down)] == [False, True, True]
    assert (void.fault, upside_down.fault) == (Fault.SIGNAL_VOID, Fault.UPSIDE_DOWN)
    left, top, right, bottom = void.place.box
    assert 3 <= void.place.slice < 13
    assert (left < 1 - 37 / 96 < right, top < 1 - 42 / 96 < bottom) == (True, True)


def test_noise_is_found_inside_a_masked_background(group):
    mask = head(99).values > 60

    assert judged(head(99).holding(spoiled(faults.noise).values * mask), group).fault is Fault.NOISE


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

    assert assess([other], [group], 0.01)[0].score == pytest.approx(
        judged(scan, group).score, abs=0.2
    )


def test_reference_is_scored_as_if_it_were_not_one(group):
    first, *others = group.references.scans
    without = replace(group, references=replace(group.references, scans=others))
    scan = [first]

    (own,), (outside,) = assess(scan, [group], 0.01), assess(scan, [without], 0.01)

    assert own.score == pytest.approx(outside.score, abs=0.3)
    assert group.references.nearest(first) is not first


def test_fine_3d_scan_has_no_wrong_plane_to_be_in():
    voxels = head(0, (64, 72, 60)).values

    def plane(*spacing_mm):
        return qc_scan(faults.Voxels(voxels, spacing_mm)).features.plane

    assert plane(1.5, 0.9, 0.9) == "axial"
    assert plane(4, 0.9, 0.9) == "sagittal"
