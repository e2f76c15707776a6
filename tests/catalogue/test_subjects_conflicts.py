"""What rows say when ids, folders, dates and tables disagree. A scan is `path` or `path=id`."""

import pytest

from scansift.errors import ScansiftError
from tests.catalogue.archives import Archive

PATTERN = "{subject}/{session}"


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


def trial(names=("P01", "P02", "P03"), ids=None, series=("t1",)):
    """Each person at baseline and at month12."""
    return {
        f"{name}/{visit}/{each}/1": {"id": id, "study": f"{id} {visit}", "date": f"{year}0301"}
        for name, id in zip(names, ids or names, strict=True)
        for visit, year in (("baseline", 2019), ("month12", 2020))
        for each in series
    }


def held(archive):
    return [path for path, each in archive.assignment.items() if each.doubt]


@pytest.mark.parametrize("pattern", [None, PATTERN])
@pytest.mark.parametrize("ids", [None, ("MRN40001", "MRN40002", "MRN40003")])
@pytest.mark.parametrize("names", ["P01 P02 P03", "1001 1002 1003", "ann bob cy"])
@pytest.mark.parametrize("series", [("t1",), ("t1", "t2", "flair")])
def test_a_scan_with_another_persons_id_is_held_where_it_lies(archive, series, names, ids, pattern):
    names = names.split()
    scans, stray = trial(names, ids, series), f"{names[0]}/month12/t1/1"
    scans[stray] = scans[stray] | {"id": (ids or names)[1], "study": "its own"}

    archive.scan("in", scans, pattern=pattern)

    assert held(archive) == [f"in/{stray}"]
    assert archive[f"in/{stray}"].subject == archive[f"in/{names[0]}/baseline/t1/1"].subject
    assert (archive.people(), archive.visits(), set(archive.all("note"))) == (3, 6, {None})
    assert "hold back 1 scan " in archive.said


def test_it_is_held_too_when_the_other_person_arrives_later(archive):
    scans = trial(["P01"])
    scans["P01/month12/t1/1"] |= {"id": "P02"}
    first = archive.scan("week1", scans)["week1/P01/baseline/t1/1"].subject
    assert "several patient ids" in archive["week1/P01/month12/t1/1"].note

    archive.scan("week2", trial(["P02"]))

    assert held(archive) == ["week1/P01/month12/t1/1"]
    assert "week1/P01/month12/t1/1" in archive.dirty
    assert archive["week1/P01/baseline/t1/1"].subject == first


@pytest.mark.parametrize("pattern", [None, PATTERN])
@pytest.mark.parametrize(
    ("rows", "subject", "is_held"),
    [
        ("P01,A P02,B P03,C", "A", True),
        ("P01,A P02,B P03,C P01/month12,A", "A", False),
        ("P01,A P02,B P03,C P01/month12/t1/1,B", "B", False),
        ("P01,A P02,A P03,C", "A", False),
    ],
)
def test_only_a_table_that_decides_it_frees_it(archive, rows, subject, is_held, pattern):
    scans = trial()
    scans["P01/month12/t1/1"] |= {"id": "P02"}

    stray = archive.scan("in", scans, pattern=pattern, table=f"source,subject {rows}")[
        "in/P01/month12/t1/1"
    ]

    assert (stray.subject, bool(stray.doubt)) == (subject, is_held)


def test_moving_it_to_its_person_frees_it_and_renames_nobody(archive):
    scans = trial()
    header = scans.pop("P01/month12/t1/1") | {"id": "P02", "date": "20210301"}
    archive.scan("in", scans | {"P01/month12/t1/1=x": header})
    before = {f"in/{path}": archive[f"in/{path}"].subject for path in scans}

    archive.scan("in", {"P02/month24/t1/1=x": header}, gone=["in/P01/month12"])

    assert not held(archive)
    assert archive["in/P02/month24/t1/1"].subject == before["in/P02/baseline/t1/1"]
    assert {path: archive[path].subject for path in before} == before


@pytest.mark.parametrize("id", ["0", "", "Anonymous", "ID-7"])
@pytest.mark.parametrize("place", ["{}/1", "series_a{}/1", "0000000{}/1", "x/case{}/1", "site{}/1"])
def test_one_study_is_one_person_wherever_it_lies(archive, place, id):
    archive.scan("in", {place.format(n): {"id": id, "study": "1.2"} for n in range(1, 7)})

    assert (archive.people(), archive.visits(), held(archive)) == (1, 1, [])
    assert all(bool(note) == ("case" in place) for note in archive.all("note"))


def test_a_study_that_comes_in_two_deliveries_is_one_person(archive):
    header = {"id": "0", "study": "1.2"}

    archive.scan("north", {"a/1": header}).scan("south", {"b/1": header})

    assert archive.visits() == 1


@pytest.mark.parametrize("pattern", [None, PATTERN])
def test_a_series_in_another_persons_folder_is_held_and_merges_nobody(archive, pattern):
    scans = {path: {"study": each["study"]} for path, each in trial(series=("t1", "t2")).items()}
    scans["P02/baseline/flair/1"] = scans["P01/baseline/t1/1"]

    archive.scan("in", scans, pattern=pattern)

    assert held(archive) == ["in/P02/baseline/flair/1"]
    assert archive.people() == 3


def test_an_anonymisers_constant_study_under_several_ids_is_remarked_on(archive):
    archive.scan("in", {f"{n}/1": {"id": f"MRN{n}", "study": "1.2"} for n in (1, 2)})

    assert (archive.people(), held(archive)) == (2, [])
    assert all("two people's names or patient ids" in note for note in archive.all("note"))


@pytest.mark.parametrize("folder", ["{0}/{0}_{1}", "{0}/{1}", "{0}_{1}"])
@pytest.mark.parametrize("name", ["MEM_001{}", "P0{}"])
def test_a_visit_at_the_end_of_a_patient_id_makes_no_other_person(archive, name, folder):
    scans = {
        folder.format(name.format(n), visit) + "/t1/1": {
            "id": f"{name.format(n)}_{visit}",
            **{"study": f"{n}{visit}", "born": f"195{n}0101", "sex": "F", "date": "20200101"},
        }
        for n in (2, 3)
        for visit in ("V0", "V1")
    }

    archive.scan("in", scans)

    assert (archive.people(), archive.all("session")) == (2, ["V0", "V1"] * 2)
    assert archive.all("order") == [1, 2, 1, 2]
    assert all("ends in the name of its visit" in note for note in archive.all("note"))


def test_such_ids_with_two_birth_dates_are_two_people(archive):
    born = {"V0": "19500101", "V1": "19720202"}

    archive.scan("in", {f"P01/{v}/1": {"id": f"P01_{v}", "born": day} for v, day in born.items()})

    assert archive.people() == 2
    assert "another birth date" in archive["in/P01/V1/1"].note


@pytest.mark.parametrize(
    ("paths", "visits"),
    [
        ("P01/20200101/t1/1 P01/20200101/flair/1", 1),
        ("P01/20200101/t1/1 P01/20200101/t1_again/1", 1),
        ("t1/1 flair/1", 1),
        ("a/t1/1 b/t1/1", 2),
    ],
)
def test_two_studies_of_one_day_are_one_visit_unless_they_repeat(archive, paths, visits):
    header = {"id": "P01", "date": "20200101"}

    archive.scan("in", {path: header | {"study": path} for path in paths.split()})

    assert archive.visits() == visits
    assert all("day" in note for note in archive.all("note"))


def test_a_second_study_that_comes_later_keeps_the_session(archive):
    header = {"id": "P01", "date": "20200101"}
    first = archive.scan("in", {"t1/1": header | {"study": "1"}})["in/t1/1"].session

    archive.scan("late", {"flair/1": header | {"study": "2"}})

    assert archive.all("session") == [first, first]


def test_visits_whose_names_contradict_their_dates_say_so(archive):
    scans = trial(["P01", "P02"])
    scans["P01/baseline/t1/1"] |= {"date": "20220101"}

    archive.scan("in", scans)

    assert ["another order" in (note or "") for note in archive.all("note")] == [1, 1, 0, 0]
    assert archive.all("order") == [2, 1, 1, 2]


@pytest.mark.parametrize("root", ["post", "m2", "baseline", "week1", "2024-03-01"])
@pytest.mark.parametrize("scans", ["P01/t1.nii P02/t1.nii", "0001.nii 0002.nii", "t1.nii t2.nii"])
def test_the_scanned_folders_name_is_no_session(archive, scans, root):
    assert archive.scan(root, scans).all("session") == [None, None]


def test_scanned_folders_are_visits_where_they_tell_a_persons_scans_apart(archive, tmp_path):
    archive.scan("baseline", "P01/t1.nii P02/t1.nii").scan("followup", "P01/t1.nii")
    together = Archive(tmp_path).scan(["baseline", "followup"], " ".join(archive.assignment))

    assert archive.all("session") == [None, None, "followup"]
    assert archive.all("own_session") == ["baseline", None, "followup"]
    assert archive.all("order") == [1, 1, 2]
    assert together.all("session") == ["baseline", "baseline", "followup"]
    assert archive.people() == together.people() == 2


@pytest.mark.parametrize(
    "inside", ["{n}.dcm", "1.2.840.{n}/1", "DICOM/ST{n}/SE1/1", "202{n}0101/1"]
)
def test_a_sites_folder_is_no_name_for_the_people_in_it(archive, inside):
    def dump(numbers):
        return {f"leeds/{inside.format(n=n)}": {"id": f"MRN{n}", "study": str(n)} for n in numbers}

    archive.scan("week1", dump([1])).scan("week2", dump(range(2, 9)))

    assert archive.people() == 8
    assert set(archive.all("own_subject")) == set(archive.all("note")) == {None}


def test_a_persons_own_folder_is_the_sites_name_for_them(archive):
    scans = {"leeds/ann_smith/t1/1": {"id": "7", "name": "SMITH^ANN"}, "leeds/bob/t1.nii": None}
    scans |= {"leeds/P02/t1/1": {"id": "8"}, "leeds/cy/baseline/t1/1": {"id": "9"}}

    assert archive.scan("in", scans).all("own_subject") == ["ann_smith", "bob", "P02", "cy"]


def test_a_later_file_that_makes_a_folder_unclear_renames_nobody(archive):
    before = archive.scan("in", "ann/t1.nii ann/t2.nii").assignment

    archive.scan("in", "ann/0001.nii ann/0002.nii ann/0003.nii")

    assert before.items() <= archive.assignment.items()
    assert archive.suggested() == "{subject}"


@pytest.mark.parametrize(
    ("first", "later", "people"),
    [
        ("ann/t1.nii", "ann/a.nii ann/b.nii", 1),
        ("ann/t1.nii ann/t2.nii", "ann/0001.nii ann/0002.nii ann/a.nii", 3),
        ("north/t1.nii", "north/bob/t1.nii north/cy/t1.nii", 3),
        ("north/t1.nii", "north/bob_t1.nii north/cy_t1.nii", 3),
        ("north/t1_smith.nii", "north/t1_jones.nii", 2),
    ],
)
def test_a_persons_folder_takes_later_scans_with_no_name_or_number(archive, first, later, people):
    subject = archive.scan("in", first).all("subject")[0]

    added = [archive.scan("in", later)[f"in/{path}"] for path in later.split()]

    assert archive.people() == people
    assert all(("put in" in (each.note or "")) == (each.subject == subject) for each in added)


def test_a_persons_folder_takes_no_later_scans_of_other_studies(archive):
    archive.scan("in", {"x/t1.nii": {"study": "1"}}).scan("in", {"x/a.nii": {"study": "2"}})

    assert archive.people() == 2


@pytest.mark.parametrize("id", ["GLIOMA-TRIAL", "EORTC26101"])
@pytest.mark.parametrize("place", ["{}/1", "{}/t1/1", "{}/baseline/1"])
def test_a_trials_name_as_every_patients_id_merges_no_numbered_folders(archive, place, id):
    archive.scan("in", {place.format(n): {"id": id, "study": str(n)} for n in (101, 102, 103)})

    assert archive.people() == 3
    assert all("another person's folder" in note for note in archive.all("note"))


def test_series_numbers_under_two_dates_are_not_taken_for_people(archive):
    paths = ("20200101/301/1", "20210101/401/1")

    assert archive.scan("in", {p: {"id": "MRN48213", "study": p} for p in paths}).people() == 1


def test_a_short_id_that_alone_joins_unlike_folders_says_so(archive):
    archive.scan("in", {f"{name}/t1/1": {"id": "TRIAL", "study": name} for name in ("ann", "bob")})

    assert all("Only a short patient id" in note for note in archive.all("note"))


@pytest.mark.parametrize("delivery", ["CD{}", "export{}", "week{}", "2024-03-0{}"])
def test_a_scanners_count_of_patients_joins_no_two_exports(archive, delivery):
    scans = {f"{delivery.format(n)}/DICOM/PAT00001/SE1/1": {"study": str(n)} for n in (1, 2, 3)}

    assert archive.scan("in", scans).people() == 3
    assert all("another folder" in note for note in archive.all("note"))


@pytest.mark.parametrize("pattern", [None, PATTERN])
@pytest.mark.parametrize(
    ("path", "header", "note"),
    [
        ("P01/baseline/t2/1", {"study": "2", "date": "20200601"}, "more than a year apart"),
        ("P01/baseline/t2/1", {"study": "2", "date": "20190401"}, None),
        ("P01/month6/t2/1", {}, "under two visits"),
    ],
)
def test_a_visit_that_its_studies_contradict_says_so(archive, path, header, note, pattern):
    first = {"id": "P01", "study": "1", "date": "20190301"}

    archive.scan("in", {"P01/baseline/t1/1": first, path: first | header}, pattern=pattern)

    assert all(note in said if note else said is None for said in archive.all("note"))


@pytest.mark.parametrize("source", ["MRN1", "P01", "P01/baseline/t1/1", "A", "sub-A"])
def test_an_excluded_person_is_unlisted_under_their_name_and_stays_so(archive, source):
    scans = trial(["P01", "P02"], ["MRN1", "MRN2"])
    archive.scan("in", scans, table="source,subject MRN1,A MRN2,B P01/month12,A")

    archive.scan("in", "", table=f"source,subject {source},Exclude *,keep")
    assert "excludes 2 scans" in archive.said
    assert "matched nobody" not in archive.said
    archive.scan("week2", {"x/1": {"id": "MRN1", "study": "3"}})

    assert archive.all("subject") == ["A", "A", "B", "B", "A"]
    assert archive.all("unlisted") == [True, True, False, False, True]
    assert not any(archive.scan("in", "", table=f"source,subject {source},A").all("unlisted"))


@pytest.mark.parametrize("pattern", [None, "{subject}"])
def test_a_table_that_only_excludes_unlists_nobody_else(archive, pattern):
    archive.scan("in", "ann/t1.nii bob/t1.nii", pattern=pattern, table="source,subject ann,exclude")

    assert archive.all("unlisted") == [True, False]


def test_excluding_the_others_takes_back_keeping_them(archive):
    archive.scan("in", "ann/t1.nii bob/t1.nii", table="source,subject ann,A *,keep")

    assert archive.scan("in", "", table="source,subject *,exclude").all("unlisted") == [False, True]


@pytest.mark.parametrize("row", ["MRN1,1.23457E+11", "1.23457E+11,A", '"1,23E+11",A', "a,1E+15"])
def test_a_value_that_a_spreadsheet_has_rounded_is_refused(archive, row):
    with pytest.raises(ScansiftError, match=r"row 3: a spreadsheet has rounded.*as text"):
        archive.scan("in", "a/t1.nii", table=f"source,subject 123456e78901,B {row}")


@pytest.mark.parametrize("other", [{"sex": "M"}, {"born": "19700101"}])
@pytest.mark.parametrize(("id", "rows"), [("MRN2", "MRN1,A MRN2,A"), ("MRN1", "MRN1,A")])
def test_a_table_that_joins_unlike_patients_is_remarked_on(archive, other, id, rows):
    header = {"id": "MRN1", "sex": "F", "born": "19500101"}
    scans = {"a/1": header, "b/1": header | other | {"id": id}}

    archive.scan("in", scans, table=f"source,subject {rows}")

    assert all("differ in sex or birth date" in note for note in archive.all("note"))
    assert "differ in sex or birth date (2 scans)" in archive.said


def test_a_table_may_join_two_ids_of_one_patient(archive):
    scans = {f"{id}/1": {"id": id, "sex": "F", "born": "19500101"} for id in ("MRN1", "MRN2")}

    archive.scan("in", scans, table="source,subject MRN1,A MRN2,A")

    assert (archive.all("subject"), archive.all("note")) == (["A", "A"], [None, None])


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        ("42,A", "other zeros"),
        ("7,A", "other zeros"),
        ("1001.0,A", "other zeros"),
        ("A,0042", "swapped"),
        ("B,C", "a subject that a table gave"),
        ("zed,A", "yet to come"),
    ],
)
def test_rows_that_match_nobody_are_listed_with_a_hint(archive, row, hint):
    scans = {"x/1": {"id": "0042"}} | dict.fromkeys(["007/t1.nii", "1001/t1.nii", "bob/t1.nii"])
    archive.scan("in", scans)

    for _ in range(2):
        archive.scan("in", "", table=f"source,subject bob,B {row} *,keep")

        assert "Row 3 of the table of subjects matched nobody" in archive.said
        assert hint in archive.said


def test_a_row_that_matched_nobody_waits_for_its_delivery_and_stays_hashed(archive):
    archive.scan("in", "ann/t1.nii", table="source,subject ann,A MRN48213,B")

    archive.scan("week2", {"x/1": {"id": "MRN48213"}})

    assert archive.all("subject") == ["A", "B"]
    assert "48213" not in str(archive.db.run("SELECT * FROM subject_sources"))


def test_decomposed_accents_are_one_name_with_composed_ones(archive):
    rows = "a,Jose\u0301,contro\u0302le b,Jos\u00e9,contr\u00f4le"

    archive.scan("in", "a/t1.nii b/t2.nii", table=f"source,subject,session {rows}")

    assert archive.all("subject") == ["Jos\u00e9"] * 2
    assert archive.all("session") == ["contr\u00f4le"] * 2


def test_a_corrected_pattern_gives_back_the_plain_labels(archive):
    archive.scan("in", "A/001/t1.nii A/002/t1.nii", pattern="*/{subject}")

    archive.scan("in", "", pattern="{site}/{subject}")

    assert archive.all("person") == ["001", "002"]
    assert archive.db.value("SELECT count(*) FROM subjects") == 2
