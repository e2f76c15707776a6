"""A head scan is judged with no references at all."""

import nibabel
import numpy as np
import pytest

from benchmarks.screening import cohorts, faults, harmless, local
from benchmarks.screening.default import qc_scan_of
from benchmarks.screening.faults import Voxels
from scansift.io import image_volume
from scansift.screening.assessment import assess_archive
from scansift.screening.result import Fault
from tests.screening.phantoms import T2W, head, heads, limb, model, qc_scan, spoiled


def alone(scan):
    return assess_archive([scan], [], 0.01)[0]


def zeroed(part):
    scan = head(99)
    scan.values[part] = 0
    return scan


def cut(part):
    return head(99).holding(head(99).values[part])


def test_good_heads_pass():
    others = [qc_scan(head(person, contrast=T2W), "T2w") for person in range(3)]

    assert {alone(each).flagged for each in [*heads(), *others]} == {False}


@pytest.mark.parametrize("change", [*harmless.DISEASES, *harmless.HANDLING])
@pytest.mark.parametrize("contrast", ["T1w", "T2w"])
def test_disease_and_handling_are_no_faults(change, contrast):
    scan = head(99) if contrast == "T1w" else head(99, contrast=T2W)

    assert not alone(qc_scan(change(scan, np.random.default_rng(0)), contrast)).flagged


def test_a_clear_head_on_a_grey_background_passes():
    scan = head(99)

    assert not alone(qc_scan(scan.holding(np.where(scan.values < 40, 300, scan.values)))).flagged


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (faults.no_anatomy, Fault.NO_ANATOMY),
        (faults.blank_slab, Fault.BLANK_SLICES),
        (faults.out_of_view, Fault.OUT_OF_VIEW),
        (faults.upside_down, Fault.UPSIDE_DOWN),
        (faults.ghosting, Fault.GHOSTING_OR_BLUR),
        (local.void, Fault.SIGNAL_VOID),
        (local.faded_side, Fault.SIGNAL_LOSS),
        (local.wrap_around, Fault.WRAP_AROUND),
        (local.striped_slice, Fault.SPIKE),
        (local.zipper, Fault.ZIPPER),
        (local.moved_slice, Fault.SHIFT),
        (local.moved_slices, Fault.SHIFT),
        (local.dimmed_slice, Fault.DIMMED_SLICE),
        (local.clipping, Fault.CLIPPING),
        (local.overflow, Fault.OVERFLOW),
    ],
)
def test_each_fault_is_flagged_by_its_name(fault, name, seed):
    assessment = alone(qc_scan(spoiled(fault, seed=seed)))

    assert (assessment.flagged, assessment.fault) == (True, name)


@pytest.mark.parametrize(
    ("scan", "fault", "sign"),
    [
        (lambda: zeroed(np.s_[:]), Fault.NO_ANATOMY, "nothing"),
        (lambda: zeroed(np.s_[..., 12]), Fault.BLANK_SLICES, "slice 13 is empty"),
        (lambda: zeroed(np.s_[..., 14:]), Fault.BLANK_SLICES, "slice 15 is empty"),
        (lambda: zeroed(np.s_[:, 70:84]), Fault.BLANK_SLICES, "band"),
        (lambda: cut(np.s_[..., :15]), Fault.OUT_OF_VIEW, "at the top"),
        (lambda: cut(np.s_[:, 60:]), Fault.OUT_OF_VIEW, "at the back"),
        (lambda: zeroed(np.s_[80:]), Fault.OUT_OF_VIEW, "at the right"),
        (lambda: Voxels(head(99, (104, 128, 42)).values, (1, 1, 1)), Fault.WRONG_SIZE, "cm"),
    ],
)
def test_the_sign_says_what_to_look_for(scan, fault, sign):
    assessment = alone(qc_scan(scan()))

    assert (assessment.flagged, assessment.fault) == (True, fault)
    assert sign in assessment.sign


@pytest.mark.parametrize("fault", [local.striped_slice, local.moved_slice, local.dimmed_slice])
def test_the_spoiled_slice_is_the_one_that_is_named(fault):
    scan = spoiled(fault)
    (changed,) = np.flatnonzero((scan.values != head(99).values).any(axis=(0, 1)))

    assert alone(qc_scan(scan)).place.slice == changed


def test_a_void_is_marked_where_it_is():
    place = alone(qc_scan(zeroed(np.s_[70:100, 45:80, 11:19]))).place

    left, top, right, bottom = place.box
    assert 11 <= place.slice < 19
    # The patient's right is on the picture's left, and the front at its top.
    assert 1 - 100 / 128 < (left + right) / 2 < 1 - 70 / 128
    assert 1 - 80 / 160 < (top + bottom) / 2 < 1 - 45 / 160


def test_a_slab_and_an_angiogram_may_lack_part_of_the_head():
    assert not alone(qc_scan(cut(np.s_[..., 11:17]))).flagged
    assert not alone(qc_scan(cut(np.s_[..., :15]), "MRA")).flagged


def test_another_body_part_can_fail_but_not_pass_and_a_mask_can_do_neither():
    blank = limb(0)
    blank.values[..., 8] = 0

    assert alone(qc_scan(limb(0), "non-head")) is None
    assert alone(qc_scan(blank, "non-head")).fault is Fault.BLANK_SLICES
    assert alone(qc_scan(zeroed(np.s_[..., 12]), "mask")) is None


def test_a_faint_slice_of_a_whole_body_pet_is_not_empty(shared):
    volume = image_volume(nibabel.load(shared / "fresh/scans/066.nii.gz"))

    assert alone(qc_scan(volume, "non-head")) is None


def test_gross_real_motion_is_flagged(shared):
    rows = cohorts.read_rows(shared / "cohorts/ds003639-motion")[:16]

    found = [alone(qc_scan_of(cohorts.load(r["path"]).volume, model(), r["subject"])) for r in rows]

    flagged = [(r["good"], it.fault) for r, it in zip(rows, found, strict=True) if it.flagged]
    assert set(flagged) == {("no", Fault.GHOSTING_OR_BLUR)}
    assert len(flagged) >= 4
