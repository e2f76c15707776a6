"""Teaching among made-up features, where every distance is known."""

from dataclasses import replace

import pytest

from scansift import Model, Status
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.classifier import Example
from scansift.judge.teaching import Misfit, class_reports, learn, supersedes
from tests.judge.made_up import BODY, MODEL, NEW, OTHER, SITE, T1W, T2W, points, row, seen

AMYLOID = {"Modality": "PT", "TracerName": "florbetapir"}


def examples(label, centre, count=5, seed=1, looks="non-head", header=None):
    acquisition = AcquisitionKind.of(header or {})
    return [
        Example(label, seen(looks, point), acquisition, f"{seed}/{n}")
        for n, point in enumerate(points(centre, count, seed))
    ]


def outcomes(model, centre, looks, name=None, header=None):
    rows = (row(seen(looks, point), name, header, model) for point in points(centre))
    return {(each.label, each.status) for each in rows}


@pytest.mark.parametrize("count", [1, 5])
def test_a_new_class_is_trusted_and_the_old_ones_still_are(count):
    model = learn(MODEL, examples("new", NEW, count))

    assert outcomes(model, NEW, "non-head") == {("new", Status.OK)}
    for label, centre in {"T1w": T1W, "T2w": T2W, "non-head": BODY}.items():
        assert outcomes(model, centre, label) == {(label, Status.OK)}


def test_a_class_may_be_of_several_kinds():
    model = learn(MODEL, examples("new", NEW, 3) + examples("new", OTHER, 3, 2, "map"))

    assert outcomes(model, NEW, "non-head") == {("new", Status.OK)}
    assert outcomes(model, OTHER, "map") == {("new", Status.OK)}


def test_an_outlier_is_not_taken_for_a_new_class():
    model = learn(MODEL, examples("new", NEW))

    assert outcomes(model, OTHER, "unknown") == {("unknown", Status.UNKNOWN)}


def test_a_new_class_does_not_take_the_other_scans_of_its_site():
    model = learn(MODEL, examples("new", NEW + 0.3 * SITE))

    assert {label for label, _ in outcomes(model, T1W + 0.3 * SITE, "T1w")} == {"T1w"}


def test_no_name_contradicts_a_taught_class():
    model = learn(MODEL, examples("new", NEW, looks="T2w"))

    assert outcomes(model, NEW, "T2w", name="flair") == {("new", Status.OK)}


def test_corrections_mend_their_like_and_leave_right_scans_alone():
    odd = (T1W + T2W) / 2 + SITE

    model = learn(MODEL, examples("T1w", odd, 3, looks="T2w"))

    assert outcomes(model, odd, "T2w") == {("T1w", Status.OK)}
    assert outcomes(model, T2W, "T2w") == {("T2w", Status.OK)}


def test_corrections_of_near_misses_spare_the_sites_scans_that_were_not_in_doubt():
    missed = {"T1w": 0.3, "T1w-post": 0.7}
    model = learn(MODEL, examples("T1w", T1W + SITE / 4, 3, looks=missed))

    assert {label for label, _ in outcomes(model, T1W + SITE / 4, missed)} == {"T1w"}
    assert {label for label, _ in outcomes(model, T1W + SITE / 4, "T1w-post")} == {"T1w-post"}


def test_a_faint_similarity_counts_for_more_with_the_examples_voxels_and_label():
    model = learn(MODEL, examples("new", NEW))

    def probability(looks, **facts):
        return row(seen(looks, NEW + 2 * OTHER, **facts), model=model).probabilities["new"]

    assert (
        probability("non-head")
        > max(probability("map"), probability("non-head", voxel_mm=(3, 3, 3))) + 0.3
    )


def test_a_small_bank_earns_less_trust():
    bank = MODEL.classifier.bank
    few = replace(bank, labels=bank.labels[::30], points=bank.points[::30])
    model = learn(
        replace(MODEL, classifier=replace(MODEL.classifier, bank=few)), examples("new", NEW)
    )

    assert outcomes(model, NEW + 1.5 * OTHER, "non-head").isdisjoint({("new", Status.OK)})
    assert {label for label, _ in outcomes(model, NEW, "non-head")} == {"new"}


def test_scans_taught_as_unknown_become_unknown():
    model = learn(MODEL, examples("unknown", NEW, looks="T1w"))

    assert outcomes(model, NEW, "T1w") == {("unknown", Status.UNKNOWN)}
    assert model.labels == MODEL.labels


def test_a_tracer_that_the_examples_share_is_evidence():
    model = learn(MODEL, examples("amyloid", NEW, looks="PET", header=AMYLOID))
    borderline = seen("PET", NEW + 0.65 * T1W + 0.2 * T2W + 1.6 * OTHER)

    def probability(header):
        return row(borderline, None, header, model).probabilities["amyloid"]

    assert probability(AMYLOID) > 0.9 > probability({"Modality": "PT"}) > 0.1
    assert probability(AMYLOID | {"TracerName": "FDG"}) < 0.1


def test_a_scan_keeps_the_last_label_that_it_was_given(tmp_path):
    learn(MODEL, examples("typo", NEW)).save(tmp_path / "first")
    first = Model.load(tmp_path / "first")

    second = learn(first, examples("new", NEW))

    assert set(second.labels) - set(MODEL.labels) == {"new"}
    assert supersedes(second, first)
    assert not supersedes(learn(MODEL, examples("new", OTHER)), first)


def test_good_examples_raise_no_warning():
    (report,) = class_reports(MODEL, examples("new", NEW))

    assert (report.recognised, report.trusted) == ((5, 5), (5, 5))
    assert (report.misfits, report.confused_with) == ((), None)


def test_an_example_of_another_class_is_named():
    taught = examples("new", NEW, 4) + examples("new", T2W, 1, seed=2, looks="T2w")

    (report,) = class_reports(MODEL, taught)

    assert (report.recognised, report.misfits) == ((4, 5), (Misfit("2/0", "T2w"),))


@pytest.mark.parametrize("count", [1, 5])
def test_an_old_class_under_a_new_name_is_noticed(count):
    (report,) = class_reports(MODEL, examples("new", T2W, count, looks="T2w"))

    assert (report.confused_with, report.misfits) == ("T2w", ())
