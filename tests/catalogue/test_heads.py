"""One head under two subjects, two heads under one, and mirror images, through the commands."""

import json
import shutil

import numpy as np
import pytest

from benchmarks.heads import changes
from scansift import check, export_best, scan_into, screen, screen_into, take_labels
from scansift.findings import OF_HEADS, obstacle
from scansift.results_folder import open_results
from tests.builders import write_nifti
from tests.export.exports import leaks
from tests.screening.phantoms import person, repeat, write


class Study:
    def __init__(self, folder):
        self.folder, self.scans, self.results = folder, folder / "in", folder / "results"

    def deliver(self, **scans):
        """Add scans, which are named as in `a1` for subject a's first visit."""
        for name, scan in scans.items():
            write(self.path(name), scan)
        scan_into(self.scans, self.results, pattern="{subject}/{session}", jobs=1)
        self.decide(label="T1w", **dict.fromkeys(scans, ""))
        screen(self.results, jobs=1)

    def path(self, name):
        return self.scans / f"{name[0]}/{name[1:]}/t1.nii"

    def decide(self, label="", **marks):
        lines = (f"{self.path(name)},{label},{good}\n" for name, good in marks.items())
        (table := self.folder / "decisions.csv").write_text("path,label,good\n" + "".join(lines))
        take_labels(self.results, table)

    def rows(self):
        with open_results(self.results) as catalogue:
            return {row.subject + row.session: row for row in catalogue.rows(pictures=True)}

    def held(self):
        found = {name: obstacle(row, among=OF_HEADS) for name, row in self.rows().items()}
        return {name: each.code for name, each in found.items() if each}

    def exported(self):
        outcomes = export_best(self.results, self.folder / "out", jobs=1)
        return {each.subject + each.session for each in outcomes if each.destination}


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def mirrored(scan):
    return changes.mirrored(scan, None)


def test_a_head_keeps_its_name_as_visits_come_and_one_alone_has_none(study):
    study.deliver(a1=person(1), a2=repeat(1), b1=person(2))
    name = study.rows()["a1"].same_head

    study.deliver(a3=repeat(1, seed=1), c1=person(3))

    lines = map(json.loads, (study.results / "results.jsonl").read_text().splitlines())
    assert name
    assert [row["same_head"] for row in lines] == [name, name, None, name, None]
    assert study.held() == {}


def test_one_head_under_two_subjects_waits_for_a_person_and_joins_nobody(study):
    study.deliver(a1=person(1), c1=person(3))
    assert study.exported() == {"a1", "c1"}

    study.deliver(b1=repeat(1))

    rows = study.rows()
    assert study.held() == {"a1": "head_of_two", "b1": "head_of_two"}
    assert str(study.path("a1")) in rows["b1"].reason
    assert rows["b1"].other_picture in rows["a1"].embedding.thumbnails
    assert [cell.state for cell in check(study.results, require="T1w")].count("doubtful") == 2
    assert study.exported() == {"c1"}

    study.decide(a1="yes", b1="yes")
    assert study.exported() == {"a1", "b1", "c1"}


def test_marking_the_wrong_one_bad_frees_the_other_until_that_is_taken_back(study):
    study.deliver(a1=person(1), b1=repeat(1))

    study.decide(b1="no")
    assert study.exported() == {"a1"}

    study.decide(b1="undecided")
    assert study.exported() == set()


def test_saying_that_two_subjects_are_one_ends_the_doubt_with_no_new_screening(study):
    study.deliver(a1=person(1), b2=repeat(1))
    (table := study.folder / "subjects.csv").write_text("source,subject\na,S1\nb,S1\n")

    outcomes = export_best(study.results, study.folder / "out", subjects=table, jobs=1)

    assert [(each.subject, each.action) for each in outcomes] == [("S1", "filed")] * 2


def test_moving_a_scan_to_its_own_subject_ends_the_doubt(study):
    study.deliver(a1=person(1), b1=person(2), b2=repeat(1))
    assert study.held() == {"a1": "head_of_two", "b2": "head_of_two", "b1": "other_head"}

    shutil.move(study.path("b2").parent, study.path("a2").parent)
    scan_into(study.scans, study.results, jobs=1)

    assert study.held() == {}


def test_of_two_heads_under_one_subject_the_one_with_fewer_visits_is_held(study):
    study.deliver(a1=person(1), a2=person(2))
    assert study.held() == {"a1": "other_head", "a2": "other_head"}

    study.deliver(a3=repeat(1))
    assert study.held() == {"a2": "other_head"}

    study.decide(label="FLAIR", a2="")
    assert study.held() == {}


def test_the_later_of_two_mirror_images_is_flagged_until_a_person_trusts_it(study):
    study.deliver(a1=person(1), a2=mirrored(repeat(1)))
    first, second = study.rows().values()
    assert (first.flagged, second.flagged, second.fault) == (False, True, "mirrored")
    assert first.same_head == second.same_head

    study.decide(a2="yes")

    assert study.held() == {"a1": "mirrored"}
    assert study.exported() == {"a2"}


@pytest.mark.parametrize("odd", [lambda: person(2), lambda: mirrored(repeat(1))])
def test_the_rest_of_an_odd_scans_visit_is_held_until_it_is_decided_itself(study, odd):
    (mate := study.path("a2").with_name("t2.nii")).parent.mkdir(parents=True)
    write_nifti(mate)
    study.deliver(a1=person(1), a3=repeat(1), a2=odd())

    def is_held():
        lines = map(json.loads, (study.results / "results.jsonl").read_text().splitlines())
        [reason] = (row["reason"] or "" for row in lines if row["path"] == str(mate))
        return f"Its visit also has {study.path('a2')}" in reason

    assert is_held()
    study.decide(a2="yes", a1="yes")
    assert not is_held()
    study.decide(a2="no")
    assert is_held()
    assert "a2" not in study.exported()


def test_the_side_with_more_visits_is_trusted(study):
    study.deliver(a1=mirrored(person(1)), a2=repeat(1), a3=repeat(1, seed=1))

    assert study.held() == {"a1": "mirrored"}


def test_a_delivery_is_the_only_thing_linked_and_a_stopped_run_goes_on(study):
    study.deliver(a1=person(1), b1=person(2))
    paths = [write(study.path("a2"), repeat(1)), write(study.path("b2"), repeat(2))]
    totals = []

    def progress(stage, _, total):
        if stage == "Linking heads":
            totals.append(total)
            if len(totals) == 1:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        screen_into(paths, study.results, progress=progress, jobs=1)
    screen(study.results, progress=progress, jobs=1)

    heads = {name: row.same_head for name, row in study.rows().items()}
    assert totals == [2, 2]
    assert None is not heads["a1"] == heads["a2"] != heads["b1"] == heads["b2"] is not None


def test_no_signature_enters_a_profile_an_export_or_a_report(study):
    study.deliver(**{f"{name}1": person(n) for n, name in enumerate("abcdefgh")})
    screen(study.results, save=(profile := study.folder / "trial.profile"), jobs=1)
    study.exported()

    with open_results(study.results) as catalogue:
        secrets = catalogue.db.column("SELECT signature FROM anatomy")
    with np.load(profile) as arrays:
        kept = [arrays[name].tobytes() for name in arrays]
    files = [study.results / "report.html", *(study.folder / "out").rglob("*.json")]
    kept += [each.read_bytes() for each in files]
    assert len(secrets) == 8
    assert not any(secret[4000:4032] in each for secret in secrets for each in kept)
    assert leaks(study.folder / "out", "head-") == []
