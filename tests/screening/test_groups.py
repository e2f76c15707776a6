from dataclasses import replace

import numpy as np
import pytest

from benchmarks.screening import faults
from scansift.screening.assessment import assess, assess_archive
from scansift.screening.groups import find_groups, given_groups
from scansift.screening.protocol import ScanProtocol, named_plane
from scansift.screening.result import Fault
from tests.screening.phantoms import T2W, copies, head, heads, labelled, limbs, qc_scan, spoiled

THIN, THICK = ScanProtocol("axial", (1, 1, 1)), ScanProtocol("axial", (1, 1, 5))
DEGRADATIONS = [faults.noise, faults.ghosting, faults.motion, faults.blur]


def screened(scans):
    return assess_archive(scans, find_groups(scans, 0.01).groups, 0.01)


def flags(assessments):
    return [assessment and assessment.flagged for assessment in assessments]


def other_class(label, count):
    return [qc_scan(head(person, contrast=T2W), label) for person in range(count)]


def sagittal(**facts):
    return qc_scan(faults.Voxels(head(99).values.swapaxes(0, 2), (6.5, 1.6, 1.6)), "T1w", **facts)


@pytest.mark.parametrize("fault", DEGRADATIONS)
def test_spoiled_half_of_a_cohort_does_not_become_its_own_reference(fault):
    assessments = screened([*heads()[:10], *copies(fault, 10)])

    assert flags(assessments[10:]) == [True] * 10
    assert flags(assessments[:10]).count(False) >= 9
    group = assessments[0].group
    assert not any(flags(assess(group.references.scans, [group], 0.01)))


@pytest.mark.parametrize("fault", DEGRADATIONS)
def test_worse_references_are_set_aside_and_widen_nothing(fault):
    bad, arrivals = copies(fault, 10)[:3], copies(fault, 10)[3:]

    grouping = given_groups([*heads()[:15], *bad], 0.01)

    assert set(grouping.set_aside) == {each.id for each in bad}
    assert flags(assess(arrivals, grouping.groups, 0.01)) == [True] * 7


def test_worse_reference_among_the_fewest_makes_up_the_number_but_widens_nothing():
    bad, arrival = copies(faults.blur, 10)[:2]

    groups = given_groups([*heads()[:4], bad], 0.01).groups

    assert flags(assess([arrival], groups, 0.01)) == [True]
    assert bad.id not in groups[0].references.positions


def test_a_site_with_a_protocol_of_its_own_may_be_grainier():
    rng = np.random.default_rng(0)
    grainy = [
        qc_scan(head(n).holding(faults.rician(head(n).values, 25, rng))) for n in range(50, 56)
    ]
    good = labelled(heads()[:14], "T1w", protocol=THIN)

    def passes(protocol):
        *site, arrival = labelled(grainy, "T1w", protocol=protocol)
        return not assess([arrival], given_groups(good + site, 0.01).groups, 0.01)[0].flagged

    assert (passes(THICK), passes(THIN)) == (True, False)


def test_archive_is_screened_by_class_and_protocol():
    thin, thick = (labelled(heads()[n::2], "T1w", protocol=p) for n, p in enumerate([THIN, THICK]))

    assessments = screened(thin + thick + labelled(other_class("CT", 10), "CT", protocol=THIN))

    groups = [{each.group for each in assessments[start : start + 10]} for start in (0, 10, 20)]
    assert [len(each) for each in groups] == [1, 1, 1]
    assert {group.name for (group,) in groups} == {"T1w axial", "T1w axial #2", "CT axial"}


def test_ct_is_never_the_reference_of_a_pd_however_alike_they_look():
    pd = replace(heads()[0], label="PD")

    assert screened([pd, *labelled(heads()[1:], "CT")])[0].group is None


def test_a_scan_whose_label_is_in_doubt_is_judged_but_is_no_reference():
    doubtful = labelled(heads()[:10], "T1w", trusted=False)

    (group,) = {each.group for each in screened([*doubtful, *heads()[10:]])}

    assert set(group.references.positions) == {each.id for each in heads()[10:]}
    assert {each.group for each in screened(doubtful)} == {None}


def test_masks_and_maps_form_no_groups():
    assert screened(labelled(heads(), "map")) == [None] * 20


def test_scan_of_a_rare_protocol_is_judged_alone():
    rare = replace(heads()[10], protocol=THICK)

    *common, found = screened([*labelled(heads()[:10], "T1w", protocol=THIN), rare])

    assert (common[0].group.name, found.group, found.flagged) == ("T1w axial", None, False)


def test_timings_tell_protocols_apart_and_unknown_ones_match_any():
    short, long = (replace(THIN, timings=(3, tr, 0.01, 0)) for tr in (0.5, 2.0))

    assert not short.matches(long)
    assert short.matches(replace(short, timings=(3, 0.55, 0.011, 0)))
    assert short.matches(THIN)


def test_another_plane_is_wrong_only_if_it_was_not_meant():
    cohort = labelled(heads(), "T1w")
    given = given_groups(cohort, 0.01).groups
    unnamed, meant, misplaced = (sagittal(name=name) for name in ("7.nii", "T1 SAG", "AX T1"))

    assert [screened([*cohort, each])[-1].group for each in (unnamed, meant)] == [None, None]
    assert assess([meant], given, 0.01)[0].group is None
    assert screened([*cohort, misplaced])[-1].fault is Fault.WRONG_PLANE
    assert assess([unnamed], given, 0.01)[0].fault is Fault.WRONG_PLANE


@pytest.mark.parametrize(
    ("name", "plane"),
    [
        ("t1_se_sag", "sagittal"),
        ("3DSagT1", "sagittal"),
        ("COR FLAIR", "coronal"),
        ("t2_tse_tra", "axial"),
        ("SAG reformat of AX", None),
        ("corrected_max_trace", None),
    ],
)
def test_plane_is_read_from_whole_words(name, plane):
    assert named_plane(name) == plane


def test_order_of_the_scans_changes_nothing():
    scans = [*heads(), *copies(faults.noise, 10)[:4]]
    order = np.random.default_rng(0).permutation(len(scans))

    first, shuffled = screened(scans), screened([scans[index] for index in order])

    assert [each.score for each in shuffled] == pytest.approx([first[n].score for n in order], 1e-4)


def test_few_scans_are_not_judged_however_often_they_are_copied():
    assert screened(limbs()[:7] * 3) == [None] * 21


def test_blank_scans_are_not_each_others_references():
    noise = np.random.default_rng(0).random((9, 64, 72, 20))

    assessments = screened([qc_scan(head(0).holding(each)) for each in noise])

    assert {(each.fault, each.flagged, each.group) for each in assessments} == {
        (Fault.NO_ANATOMY, True, None)
    }


def test_references_of_two_classes_each_judge_their_own():
    *cts, ct = other_class("CT", 10)

    groups = given_groups(labelled(heads(), "T1w") + cts, 0.01).groups

    assert assess([ct], groups, 0.01)[0].group.name == "given CT"


def test_scan_marked_good_is_a_reference_but_its_noise_excuses_no_other():
    *marked, arrival = copies(faults.noise, 10)[:5]
    marked = [replace(each, good=True) for each in marked]
    rejected = replace(heads()[0], good=False)

    (group,) = given_groups(heads(), 0.01, [*marked, rejected]).groups

    assert set(group.references.positions) == {each.id for each in [*heads()[1:], *marked]}
    assert assess([arrival], [group], 0.01)[0].flagged


def test_cut_that_a_whole_protocol_has_is_no_fault():
    slabs = [qc_scan(head(n).holding(head(n).values[..., :15])) for n in range(10)]

    assert screened(slabs[:1])[0].fault is Fault.OUT_OF_VIEW
    assert flags(screened(slabs)).count(False) >= 9


def test_reference_that_is_far_from_the_rest_is_set_aside():
    turned = qc_scan(spoiled(faults.upside_down))

    assert list(given_groups([*heads(), turned], 0.01).set_aside) == [turned.id]
