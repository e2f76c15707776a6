import numpy as np
import pytest

from benchmarks.screening import cohorts, faults
from benchmarks.screening.default import qc_scan_of
from scansift.screening.assessment import assess_archive
from scansift.screening.result import Fault
from tests.screening.phantoms import head, heads, model, qc_scan, spoiled


def alone(scan):
    return assess_archive([scan], [])[0]


def zeroed(part):
    scan = head(99)
    scan.values[part] = 0
    return scan


def test_good_scan_alone_is_neither_flagged_nor_passed():
    assert [alone(each) for each in heads()] == [None] * 20


@pytest.mark.parametrize(
    ("scan", "fault", "sign"),
    [
        (spoiled(faults.no_anatomy), Fault.NO_ANATOMY, "only noise"),
        (zeroed(np.s_[:]), Fault.NO_ANATOMY, "nothing"),
        (zeroed(np.s_[..., 8]), Fault.BLANK_SLICES, "slice 9 is empty"),
        (zeroed(np.s_[..., 11:]), Fault.BLANK_SLICES, "slice 12 is empty"),
        (zeroed(np.s_[:, 30:38]), Fault.BLANK_SLICES, "band"),
        (head(99).holding(head(99).values[..., :12]), Fault.OUT_OF_VIEW, "at the top"),
        (head(99).holding(head(99).values[:, 30:]), Fault.OUT_OF_VIEW, "at the back"),
        (zeroed(np.s_[38:]), Fault.OUT_OF_VIEW, "at the right"),
    ],
)
def test_gross_fault_is_flagged_with_no_references(scan, fault, sign):
    assessment = alone(qc_scan(scan, "T1w"))

    assert (assessment.flagged, assessment.fault) == (True, fault)
    assert sign in assessment.defect.sign


def test_slab_mask_and_angiogram_may_lack_part_of_the_head():
    values = head(99).values

    assert alone(qc_scan(head(99).holding(values[..., 7:13]), "T1w")) is None
    assert alone(qc_scan(head(99).holding(values[..., :12]), "MRA")) is None
    assert alone(qc_scan(zeroed(np.s_[..., 8]), "mask")) is None


def test_gross_real_motion_is_flagged_with_no_references(shared):
    rows = cohorts.read_rows(shared / "cohorts/ds003639-motion")[:16]

    found = [alone(qc_scan_of(cohorts.load(r["path"]).volume, model(), r["subject"])) for r in rows]

    flagged = [(row["good"], each.fault) for row, each in zip(rows, found, strict=True) if each]
    assert set(flagged) == {("no", Fault.GHOSTING_OR_BLUR)}
    assert len(flagged) >= 3
