"""A T1w is judged by its place in its study, however the study arrives."""

import shutil
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from scansift import Status
from scansift.catalogue import recording
from scansift.catalogue.agent_order import Place
from scansift.catalogue.models import choose_model, predictions
from scansift.judge.calibration import Calibration
from scansift.judge.weighing import Weighing
from scansift.results_folder import open_results
from tests.builders import write_dicom_series

T1 = {"ScanningSequence": "SE", "RepetitionTime": 500, "EchoTime": 12}
FOLDERS = ("early", "agent", "late")


def seeing(shipped, post):
    """Return a model whose pixels give every scan that probability of T1w-post, or else T1w."""
    wanted = {"T1w": 1 - post, "T1w-post": post}
    biases = np.log([wanted.get(each, 1e-9) for each in shipped.classifier.trained.tolist()])
    calibration = Calibration(np.array([-50.0, 0]), biases)
    classifier = replace(
        shipped.classifier, calibration=calibration, weighing=Weighing.textbook(0.92)
    )
    return replace(shipped, classifier=classifier)


@pytest.fixture
def study(study):
    for number, folder in enumerate(FOLDERS, 1):
        agent = "Gadobutrol" if folder == "agent" else None
        tags = {"SeriesNumber": number, "SeriesDescription": "Ax", "ContrastBolusAgent": agent}
        write_dicom_series(f"in/{folder}", seed=number, **T1, **tags)
    return study


def said(rows):
    return {p.split("/")[1]: (r.label, r.status, r.confidence, r.reason) for p, r in rows.items()}


def test_the_visit_settles_unsure_pixels_and_says_so(study, shipped):
    study.model = seeing(shipped, 0.4)
    label, status, _, reason = said(study.scan("in"))["early"]

    assert (label, status) == ("T1w", Status.OK)
    assert "Taken before the study's first series with contrast agent." in reason
    assert said(study.rows())["late"][:2] == ("T1w-post", Status.REVIEW)


@pytest.mark.parametrize(("post", "folder"), [(0.99, "early"), (0.01, "late")])
def test_it_never_overrules_sure_pixels_but_objects(study, shipped, post, folder):
    study.model = seeing(shipped, post)
    label, status, _, reason = said(study.scan("in"))[folder]

    assert (label, status) == ("T1w-post" if post > 0.5 else "T1w", Status.REVIEW)
    assert "first series with contrast agent, but" in reason


def test_the_order_of_deliveries_changes_nothing(study, shipped):
    study.model = seeing(shipped, 0.4)
    at_once = said(study.scan("in"))
    for order in permutations(FOLDERS):
        shutil.rmtree("r")
        for folder in order:
            study.scan(f"in/{folder}")
        assert said(study.rows()) == at_once
    assert said(study.scan("in")) == at_once


def test_judging_again_keeps_the_visit(study, shipped):
    study.model = seeing(shipped, 0.4)
    study.scan("in")

    with open_results("r") as catalogue:
        pairs = list(predictions(catalogue, study.model))

    assert len(pairs) == 3
    assert all((a.label, a.confidence) == (b.label, b.confidence) for a, b in pairs)


def test_the_evidence_goes_with_the_series_that_gave_it(study, shipped):
    study.model = seeing(shipped, 0.4)
    study.scan("in")
    write_dicom_series("in/agent", seed=9, SeriesNumber=2, SeriesDescription="Ax", **T1)

    assert said(study.scan("in/agent"))["early"][:3] == ("T1w", Status.REVIEW, 0.6)


def test_another_study_or_patient_and_pixels_only_are_left_alone(study, shipped):
    study.model = seeing(shipped, 0.4)
    write_dicom_series("in/other", seed=7, SeriesNumber=1, StudyInstanceUID="1.2.3.77", **T1)
    write_dicom_series("in/stranger", seed=8, SeriesNumber=1, PatientID="Q-4471", **T1)

    assert [said(study.scan("in"))[each][2] for each in ("other", "stranger")] == [0.6, 0.6]
    assert said(study.scan("in", pixels_only=True))["early"][2] == 0.6


def test_a_run_that_was_stopped_is_finished_on_opening(study, shipped, monkeypatch):
    study.model = seeing(shipped, 0.4)
    with open_results("r", "create") as catalogue:
        choose_model(catalogue, study.model)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(recording, "link_formats", interrupt)
    with pytest.raises(KeyboardInterrupt):
        study.scan("in")

    assert said(study.rows())["early"][:2] == ("T1w", Status.OK)


def test_the_clock_outranks_the_number_and_runs_over_midnight():
    assert Place(86_000, 9).lead(Place(300, 2)) < 0
    assert Place(None, 9).lead(Place(300, 2)) > 0
    assert Place(None, None).lead(Place(300, 2)) == 0
