"""The people of release 0.2.0. tests/releases opens a whole folder that it wrote."""

import json
import os

import pytest

from scansift.catalogue.subjects import keep_names
from scansift.catalogue.subjects.registry import subject_key
from scansift.migrations import subjects_v2
from scansift.patient import hash_fields
from tests.catalogue.archives import Archive


def migrated(top, root, scans, facts=()):
    """`scans` maps each path to its subject and session, then any header and any given names."""
    archive = Archive(top)
    db = archive.db
    db.run("CREATE TABLE old_people_scans (number, origin, id, present, sighting, state, whose)")
    db.run("CREATE TABLE old_people_facts (key BLOB PRIMARY KEY, value)")
    for key, value in dict(facts).items():
        db.run("INSERT INTO old_people_facts VALUES (?, ?)", [key.encode(), json.dumps(value)])
    for number, (path, old) in enumerate(scans.items(), 1):
        subject, session, header, given = (*old, None, None)[:4]
        archive.add(root, path, header)
        [(id, patient)] = db.run("SELECT id, patient FROM rows WHERE number = ?", [number])
        sighting = {"root": f"{top}/{root}", "dicom": bool(header)}
        sighting["patient"] = json.loads(patient or "null")
        names = {"site": None, "subject": subject, "session": session} | (given or {})
        state = {"subject": subject, "session": session, "given": given, "patterned": None}
        state["person"] = subject_key(names["site"], names["subject"])
        whose = names | {"person": (names["site"] or "") + names["subject"], "order": 7}
        whose |= {"own_subject": "own", "own_session": session and "first", "note": None}
        whose |= {"given_subject": bool(given), "given_session": False}
        db.run(
            "INSERT INTO old_people_scans VALUES (?, ?, ?, 1, ?, ?, ?)",
            [
                number,
                os.fsencode(top / root / path),
                id,
                *map(json.dumps, (sighting, state, whose)),
            ],
        )
    db.run("UPDATE rows SET dirty = 0, arrived = 0")
    subjects_v2.migrate(db)
    return archive.scan([], "")


def test_names_labels_and_orders_are_kept_and_later_deliveries_join_them(tmp_path):
    scans = {"1001/first/t1.nii": ("aa", "v1"), "1001/second/t1.nii": ("aa", "v2")}
    archive = migrated(tmp_path, "week1", scans | {"ann/t1.nii": ("bb", None)})
    assert (archive.dirty, archive.all("order")) == ([], [7, 7, 7])

    archive.scan("week1", "").scan("week2", "1001/second/t2.nii ann/t2.nii")

    assert archive.all("person") == ["aa", "aa", "bb", "aa", "bb"]
    assert archive.all("session") == ["v1", "v2", None, "v2", "week2"]
    assert archive.all("own_subject") == ["own"] * 5
    assert archive["week2/1001/second/t2.nii"].own_session == "first"
    assert "apart" not in archive.said


@pytest.mark.parametrize(
    ("paths", "people"),
    [
        ("a/0001.nii b/0001.nii", 2),
        ("0001.nii 0002.nii 0003.nii", 3),
        ("t1_smith.nii t2_smith.nii t1_jones.nii t2_jones.nii", 4),
        ("t1_smith.nii t2_smith.nii", 1),
        ("ann/t1_fl2d.nii ann/t1_blade.nii", 1),
    ],
)
def test_a_rescan_parts_only_what_was_guessed(tmp_path, paths, people):
    archive = migrated(tmp_path, "in", dict.fromkeys(paths.split(), ("aa", None)))
    assert archive.scan("other", "P9/t1.nii").people() == 2

    archive.scan("in", "")

    assert (archive.people(), archive.all("subject")[0]) == (people + 1, "aa")


def test_a_rescan_joins_the_people_that_were_made_of_one_study(tmp_path):
    header = {"id": "0", "study": "1.2"}
    archive = migrated(tmp_path, "in", {f"{n}/1": (f"s{n}", "v", header) for n in "abc"})
    assert archive.people() == 3

    assert archive.scan("in", "").all("subject") == ["sa"] * 3


def test_the_pattern_and_the_table_still_name_later_deliveries(tmp_path):
    row = {"given": {"site": None, "subject": "B", "session": None, "whole": True}}
    row |= {"patient": None, "beside": None, "folders": None, "subjects": []}
    pattern = {"pattern": "{site}/{subject}", "inherited": False, "depth": 3, "reading": None}
    facts = {"pattern": pattern, "sources": {hash_fields(b"bob"): row}}
    moved = {"moved/t1.nii": ("aa", None, None, {"site": "Y", "subject": "001", "session": None})}
    archive = migrated(tmp_path, "in", moved, facts | {f"tree {tmp_path}/in": pattern})

    archive.scan("week2", "Y/001/t2.nii Y/bob/t1.nii").scan("in", "moved/t2.nii")

    assert archive.all("person")[:3] == ["Y001", "Y001", "B"]


def test_rows_keep_the_names_that_they_come_with(tmp_path):
    archive = Archive(tmp_path)
    for number, given in enumerate((False, False, True), 1):
        archive.add("in", f"{number}.nii")
        keep_names(archive.db, number, site="Y", subject=f"s{given}", session="v", given=given)

    archive.scan([], "")

    assert archive.all("subject") == ["sFalse", "sFalse", "sTrue"]
    assert archive.all("given_subject") == [False, False, True]
    assert {*archive.all("site"), *archive.all("session")} == {"Y", "v"}
