import json
from dataclasses import replace

import numpy as np
import pytest

from scansift import Model, ScansiftError, Status
from scansift.judge import weighing as weighing_module
from scansift.judge.header import header_evidence
from scansift.judge.rules import textbook_odds
from scansift.judge.weighing import Weighing
from scansift.records import Scan
from scansift.train import weighing as fitting
from scansift.train.header_odds import LabelledHeader, fit_odds, read_protocols
from scansift.train.weighing import HeldOutScan, fit_weighing
from tests.judge.headers import timed
from tests.judge.made_up import MODEL, row, seen

# The textbook leaves T1w and PD equal for the first.
AMBIGUOUS, T2, PD = timed("SE", 1200, 12), timed("SE", 4000, 100), timed("SE", 3000, 12)
PROTOCOLS = [
    LabelledHeader(f"study {number}", label, header)
    for number in range(20)
    for label, header in (("T1w", AMBIGUOUS), ("T2w", T2), ("PD", PD))
]


def held_out(count, labels=("T1w", "T2w", "PD"), sharpness=4.0, seed=0):
    """Return scans whose true labels are drawn from their probabilities."""
    rng, scan = np.random.default_rng(seed), Scan("1.nii", (), "nifti")
    odds = np.exp(sharpness * rng.normal(size=(count, len(labels))))
    return [
        HeldOutScan(
            dict(zip(labels, each.tolist(), strict=True)),
            frozenset([str(rng.choice(labels, p=each))]),
            "held out",
            1.0,
            seen("T1w"),
            scan,
        )
        for each in odds / odds.sum(axis=1, keepdims=True)
    ]


@pytest.fixture(scope="module")
def fitted():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "PAIRS", 300)
        return fit_weighing(held_out(600), PROTOCOLS, 0.99)


def physics(weighing, header):
    scan = Scan("1.dcm", (), "dicom", None, header)
    return weighing.fitted(header_evidence(scan, 1, weighing).likelihoods[0])


def with_weighing(weighing):
    return replace(MODEL, classifier=replace(MODEL.classifier, weighing=weighing))


def test_protocols_move_the_odds_of_the_cues_that_they_show(fitted):
    assert physics(Weighing.textbook(), AMBIGUOUS).support("PD") == 1
    assert physics(fitted, AMBIGUOUS).support("PD") < 0.2


def test_what_the_protocols_lack_keeps_the_textbooks_odds(fitted):
    for header, label in (AMBIGUOUS, "map"), ({"Modality": "CT"}, "MIP"), (T2, "FLAIR"):
        before = physics(Weighing.textbook(), header).support(label)
        assert physics(fitted, header).support(label) == pytest.approx(before)


def test_the_fit_rules_out_nothing_that_the_textbook_allows(fitted):
    model = with_weighing(replace(fitted, ruled_out=0.5))

    assert row(seen("PD"), None, AMBIGUOUS, model).status is Status.OK


def test_one_large_study_moves_nothing():
    alone = [LabelledHeader("the only one", each.label, each.header) for each in PROTOCOLS * 10]

    assert "fitted" not in fit_odds(Weighing.textbook(), alone, 1.0).entries


def test_the_thresholds_give_the_precision_on_other_scans(fitted):
    scans = held_out(3000, seed=1)
    alone = [(each, each.judged(fitted)) for each in scans]
    pairs = [(p, p.held_out.judged(fitted, p.scan)) for p in fitting.paired(scans, PROTOCOLS)]

    def wrongly_ok(scan, said):
        return said.status is Status.OK and said.label not in scan.right

    assert np.mean([wrongly_ok(*each) for each in alone if each[1].status is Status.OK]) < 0.02
    assert np.mean([wrongly_ok(p.held_out, said) for p, said in pairs if not p.is_true]) < 0.025
    settled = np.mean([said.status is Status.OK for p, said in pairs if p.is_true])
    assert settled > np.mean([said.status is Status.OK for _, said in alone]) + 0.15


def test_without_protocols_the_thresholds_are_still_fitted():
    lax, strict = (fit_weighing(held_out(600), [], each) for each in (0.97, 0.995))

    assert lax.combined_threshold == lax.ok_threshold < strict.ok_threshold < 1
    assert fit_weighing([], [], 0.99).ok_threshold == 1


@pytest.mark.parametrize(
    ("count", "wrong", "is_freed"), [(150, 0, True), (60, 0, False), (150, 9, False)]
)
def test_a_label_needs_no_header_once_enough_scans_vouch_for_it(count, wrong, is_freed):
    one = replace(held_out(1)[0], probabilities={"X-ray": 0.999, "CT": 0.001})
    truths = ["X-ray"] * count + ["CT"] * wrong
    scans = [replace(one, right=frozenset([each])) for each in truths]

    model = with_weighing(fit_weighing(held_out(300) + scans, [], 0.99))

    assert (row(seen("X-ray"), model=model).status is Status.OK) == is_freed
    assert row(seen("ultrasound"), model=model).status is Status.REVIEW


def test_a_model_file_keeps_its_weighing_whatever_the_textbook_later_says(
    fitted, tmp_path, monkeypatch
):
    model, doubt = with_weighing(fitted), seen({"T1w": 0.4, "PD": 0.5, "map": 0.1})
    model.save(tmp_path / "fitted.scansift")
    before = row(doubt, "T1", AMBIGUOUS, model)
    edited = {entry: odds**2 for entry, odds in textbook_odds().items()}
    monkeypatch.setattr(weighing_module, "textbook_odds", lambda: edited)

    loaded = Model.load(tmp_path / "fitted.scansift")

    assert loaded.version == model.version != MODEL.version
    assert row(doubt, "T1", AMBIGUOUS, loaded).probabilities == before.probabilities


def test_protocols_get_the_products_labels(tmp_path):
    lines = [
        {"study": "a", "label": "other:MTS", "header": {"MTState": True, "PatientName": "Jo"}},
        {"study": "a", "label": "T2w", "detail": "sidecar; spine", "header": {}},
        {"study": "b", "label": "MP2RAGE", "header": {"ImageType": ["DERIVED", "UNI"]}},
    ]
    (tmp_path / "p.jsonl").write_text("\n\n".join(map(json.dumps, lines)))

    read = read_protocols(tmp_path / "p.jsonl")

    assert [each.label for each in read] == ["unknown", "non-head", "T1w"]
    assert read[0].header == {"MTState": True}


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("{", "Line 2 .* is no protocol"),
        ("[]", "Line 2 .* Expected `object`"),
        ('{"study": "a", "label": "T1w", "header": 3}', "Line 2 .*header"),
        ('{"study": "a", "label": "STIR", "header": {}}', "Line 2 .* 'other:STIR'"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, says):
    (tmp_path / "p.jsonl").write_text(f"\n{line}")

    with pytest.raises(ScansiftError, match=says):
        read_protocols(tmp_path / "p.jsonl")
