"""Teaching in a made-up embedding, where every distance is known."""

from dataclasses import replace

import numpy as np
import pytest

from scansift.judge.calibration import Calibration
from scansift.judge.gaussians import Gaussians
from scansift.judge.lesson import Example, Misfit, examine, learn
from scansift.judge.taught import Taught
from scansift.records import Status

DIMS = 64
A, B, OUTLIER, NEW, OTHER, SITE = 10 * np.eye(DIMS)[:6]
BASE = Gaussians(
    np.array(["A", "B", "unknown"]),
    np.array([A, B, OUTLIER]),
    np.eye(DIMS),
    replace(Calibration(), trusted=0.9),
)
UNTAUGHT = Taught.upon(BASE)


def scans(centre, count=20, seed=0):
    random = np.random.default_rng(seed)
    return centre + 0.4 * random.normal(size=(count, 1, DIMS))


def examples(label, centre, count=5, seed=1):
    return [
        Example(label, each, f"{seed}/{n}") for n, each in enumerate(scans(centre, count, seed))
    ]


def verdicts(classes, centre):
    return {(each.closest, each.status) for each in map(classes.decide, scans(centre))}


def report_on(taught):
    return examine(UNTAUGHT, learn(UNTAUGHT, taught), taught)


def test_with_no_example_nothing_changes():
    for vectors in scans((A + B) / 2):
        assert UNTAUGHT.decide(vectors) == BASE.decide(vectors)


@pytest.mark.parametrize("count", [1, 5])
def test_a_new_class_is_trusted_and_the_old_ones_still_are(count):
    classes = learn(UNTAUGHT, examples("new", NEW, count))

    for label, centre in {"new": NEW, "A": A, "B": B}.items():
        assert verdicts(classes, centre) == {(label, Status.OK)}


def test_a_class_may_be_of_several_kinds():
    classes = learn(UNTAUGHT, examples("new", NEW, 3) + examples("new", OTHER, 3, seed=2))

    assert verdicts(classes, NEW) == verdicts(classes, OTHER) == {("new", Status.OK)}


@pytest.mark.parametrize(("aside", "status"), [(1.8, Status.REVIEW), (4, Status.UNKNOWN)])
def test_a_stranger_that_lies_nearest_to_a_new_class_is_not_trusted(aside, status):
    classes = learn(UNTAUGHT, examples("new", NEW))

    assert verdicts(classes, NEW + aside * OTHER) == {("new", status)}


def test_a_new_class_does_not_take_the_other_scans_of_its_site():
    site = 0.5 * SITE
    classes = learn(UNTAUGHT, examples("new", A + site + 0.45 * NEW))

    assert {closest for closest, _ in verdicts(classes, A + site)} == {"A"}


def test_a_nameless_contrast_goes_to_examples_that_lie_farther_than_an_old_class():
    def slices(centre, seed):
        return scans(centre, 100, seed)[:, 0]

    old = np.vstack([slices(A, 3), slices(B, 4), slices(A + 0.5 * SITE, 5)])
    nameless = np.vstack([slices(A + 0.4 * NEW, 6), slices(B + 0.4 * NEW, 7)])
    probed = BASE.probed(old, np.repeat(["A", "B", "A"], 100), nameless)
    taught = examples("new", A + 0.4 * NEW + 0.5 * SITE)

    def closest(base, centre):
        return {name for name, _ in verdicts(learn(Taught.upon(base), taught), centre)}

    assert closest(BASE, A + 0.4 * NEW) == {"A"}
    assert closest(probed, A + 0.4 * NEW) == {"new"}
    assert closest(probed, A + 0.5 * SITE) == closest(probed, A) == {"A"}


NOTHING_IS_NEW = np.column_stack([np.zeros((2, DIMS)), [9, 9]])


@pytest.mark.parametrize("base", [BASE, replace(BASE, probe=NOTHING_IS_NEW)], ids=["", "probed"])
@pytest.mark.parametrize("aside", [0, 0.5])
def test_corrections_mend_the_milder_errors_too_and_leave_right_scans_alone(base, aside):
    extreme, milder = B + 0.6 * SITE, 0.45 * A + 0.55 * B + aside * OTHER + 0.3 * SITE
    assert "B" in {closest for closest, _ in verdicts(base, milder)}

    classes = learn(Taught.upon(base), examples("A", extreme, 3))

    assert {closest for closest, _ in verdicts(classes, milder)} == {"A"}
    assert verdicts(classes, B) == {("B", Status.OK)}


def test_scans_taught_as_unknown_become_unknown():
    odd = A + 0.7 * OTHER
    assert verdicts(BASE, odd) == {("A", Status.OK)}

    classes = learn(UNTAUGHT, examples("unknown", odd))

    assert verdicts(classes, odd) == {("A", Status.UNKNOWN)}
    assert classes.labels.tolist() == ["A", "B"]


def test_a_taught_scan_keeps_the_last_label_that_it_was_given():
    (typical,) = scans(A, 1)

    classes = UNTAUGHT.learning("typo", typical).learning("B", typical)

    assert classes.decide(typical).closest == "B"
    assert classes.labels.tolist() == ["A", "B"]


def test_good_examples_raise_no_warning():
    report = report_on(examples("new", NEW))

    assert (report.recognised, report.misfits, report.twin) == ((5, 5), (), None)


def test_an_example_of_another_class_is_named():
    report = report_on(examples("new", NEW, 4) + examples("new", B, 1, seed=2))

    assert (report.recognised, report.misfits) == ((4, 5), (Misfit("2/0", "B"),))


@pytest.mark.parametrize("count", [1, 5])
def test_an_old_class_under_a_new_name_is_noticed(count):
    report = report_on(examples("new", B, count))

    assert (report.twin, report.misfits) == ("B", ())
