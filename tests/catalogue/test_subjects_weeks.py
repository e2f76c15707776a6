"""People over several weeks, with headers, patterns and tables. A scan is `path` or `path=id`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scansift.catalogue.subjects import check_pattern
from scansift.errors import ScansiftError
from scansift.io.subjects import KEY_VARIABLE, pseudonym
from scansift.patient import hash_patient
from tests.catalogue.archives import Archive


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path)


ANN = {"id": "001", "name": "Smith^Ann", "born": "19610203", "sex": "F"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"id": "7741", "name": "SMITH^JOHN"}, {"id": "7741", "name": "Smith^John"}),
        ({"id": "P-01", "name": "Müller^Jan"}, {"id": "p01 ", "name": "MULLER^JAN^KARL^DR"}),
        ({"id": "7741", "name": "John Smith"}, {"id": "7741", "name": "Smith^John", "sex": "O"}),
        (ANN | {"id": "MRN48213"}, ANN | {"id": "MRN48213", "name": "Jones^Ann"}),
        (ANN | {"institution": "Leeds"}, ANN | {"institution": "York"}),
        (ANN | {"age": "059Y", "date": "20200301"}, ANN | {"age": "069Y", "date": "20300301"}),
    ],
)
def test_one_patient_is_one_person_however_the_header_is_typed(archive, first, second):
    archive.scan("in", {"a/1": first | {"study": "1"}, "b/1": second | {"study": "2"}})

    assert (archive.people(), archive.visits()) == (1, 2)
    assert archive["in/a/1"].note is None


@pytest.mark.parametrize(
    ("scans", "cause"),
    [
        ({"a/1": ANN, "b/1": ANN | {"sex": "M"}}, "another sex"),
        ({"a/1": ANN, "b/1": ANN | {"born": "19700405"}}, "another birth date"),
        ({"a/1": ANN, "b/1": ANN | {"name": "Jones^Bea"}}, "another name"),
        ({"1": {"id": "7", "age": "008Y", "date": "20200101"},
          "2": {"id": "7", "age": "064Y", "date": "20200101"}}, "an age"),
        ({"a/1": {"id": "001", "institution": "Leeds"},
          "b/1": {"id": "001", "institution": "York"}}, "another site"),
        ({"1": {"id": "001", "institution": "Leeds"},
          "2": {"id": "001", "institution": "York"}}, "another site"),
        ({"hospital_a/1": {"id": "001"}, "hospital_b/1": {"id": "001"}}, "another site"),
        ({"case1/1": {"id": "TRIAL"}, "case2/1": {"id": "TRIAL"}}, "another person's folder"),
        ({"TRIAL/case1/1": {"id": "TRIAL"}, "TRIAL/case2/1": {"id": "TRIAL"}}, "another person's"),
        ("siteA/sub-01/t1.nii siteB/sub-01/t2.nii", "another site"),
        ("north/P01/t1.nii south/P01/t2.nii", "another folder"),
    ],
)  # fmt: skip
def test_conflicting_evidence_keeps_people_apart_until_a_table_joins_them(archive, scans, cause):
    archive.scan("in", scans)

    assert len({assignment.subject for assignment in archive.assignment.values()}) == 2
    assert all(
        cause in each.note and "--subjects" in each.note for each in archive.assignment.values()
    )
    assert "conflicts" in archive.said

    rows = " ".join(f"{assignment.subject},A1" for assignment in archive.assignment.values())
    archive.scan("in", "", table=f"source,subject {rows}")

    assert {(each.subject, each.note) for each in archive.assignment.values()} == {("A1", None)}


@pytest.mark.parametrize("place", ["case{}/1", "{}", "exam{}/301/1"])
def test_an_anonymisers_constant_id_merges_nobody(archive, place):
    anonymous = {"id": "Anonymous", "name": "ANONYMIZED^^", "sex": "F"}

    archive.scan("in", {place.format(n): anonymous | {"study": str(n)} for n in (1, 2, 3)})

    assert archive.people() == 3


def test_folders_that_are_named_by_uids_do_not_part_a_study(archive):
    header = {"id": "anonymous", "study": "1"}

    archive.scan("spool/1.2.826.10001", {"1": header}).scan("spool/1.2.826.10002", {"1": header})
    archive.scan("more", {"1.2.826.10003/1": header, "1.2.826.10003/2": header})

    assert archive.visits() == 1


def test_a_converted_scan_belongs_to_the_patient_whose_folder_it_lies_in(archive):
    scans = {"ann/dicom/1": ANN | {"study": "1"}, "ann/nifti/t2.nii": None, "bob/t2.nii": None}

    archive.scan("in", scans)

    assert (archive.people(), archive.visits()) == (2, 2)


@pytest.mark.parametrize(
    "roots",
    ["week1 week2", "monday.zip tuesday.zip", "north_2024-03-01.zip north_2024-03-08.zip"],
)
def test_a_later_delivery_joins_its_person_and_touches_nobody_else(archive, roots):
    first, second = roots.split()
    before = archive.scan(first, "P01/baseline/t1.nii P02/baseline/t1.nii").assignment.copy()

    archive.scan(second, "P01/baseline/t2.nii P01/M3/t1.nii")

    assert (archive.people(), archive.visits()) == (2, 3)
    assert before.items() <= archive.assignment.items()
    assert not [path for path in archive.dirty if "P02" in path]
    assert archive[f"{second}/P01/M3/t1.nii"].order == 2


def test_sites_that_are_scanned_one_by_one_keep_their_own_patients(archive):
    first = archive.scan("north", "01/t1.nii 02/t1.nii")["north/01/t1.nii"].subject

    archive.scan("south", "01/t1.nii")

    assert archive.people() == 3
    assert archive["north/01/t1.nii"].subject == first


@pytest.mark.parametrize("root", ["glioma/P01", "glioma/P01/M3", "glioma/P01/M3/t2.nii"])
def test_scanning_a_part_of_a_tree_gives_the_same_person_and_visit(archive, root):
    archive.scan("glioma", "P01/M3/t1.nii P02/M3/t1.nii")
    archive.scan([root], "glioma/P01/M3/t2.nii")

    assert archive["glioma/P01/M3/t2.nii"] == archive["glioma/P01/M3/t1.nii"]


@pytest.mark.parametrize("renamed", ["ann", "patient_1"])
def test_a_move_and_a_colleagues_key_rename_nobody(archive, monkeypatch, renamed):
    archive.scan("in", "ann/2021-03-04/t1.nii=1 bob/2021-03-05/t1.nii=2")
    before = archive["in/ann/2021-03-04/t1.nii"]
    monkeypatch.setenv(KEY_VARIABLE, "a colleague's")

    scans = f"{renamed}/2021-03-04/t1.nii=1 {renamed}/2021-03-04/t2.nii bob/2021-03-05/t1.nii=2"
    archive.scan("deep/down", scans, gone=list(archive.assignment))

    after = archive[f"deep/down/{renamed}/2021-03-04/t2.nii"]
    assert (after.subject, after.session) == (before.subject, before.session)
    assert archive.people() == 2
    assert "2021" not in after.session


def test_another_patient_at_the_same_path_is_another_person(archive):
    ann = archive.scan("inbox", {"1=a": ANN})["inbox/1"].subject

    assert archive.scan("inbox", {"1=b": {"id": "002"}})["inbox/1"].subject != ann
    assert archive.scan("inbox", {"1=c": ANN})["inbox/1"].subject == ann


def test_a_zip_that_comes_again_is_no_new_person_or_visit(archive):
    archive.scan("week1.zip", "P01/t1.nii=1").scan("week2.zip", "P01/t1.nii=1")
    archive.scan("other.zip", "t1.nii=1")

    assert archive.visits() == 1


@pytest.mark.parametrize(
    "visits",
    [
        "screening baseline week2 M3 month12 EOT",
        "preop postop followup1 followup2",
        "V2 visit10",
        "ses-2 ses-10",
        "2020-12-01 20210104",
    ],
)
def test_visits_are_ordered_by_their_names(archive, visits):
    paths = [f"P01/{visit}/t1.nii" for visit in visits.split()]

    archive.scan("in", " ".join(reversed(paths)))

    assert [archive[f"in/{path}"].order for path in paths] == list(range(1, len(paths) + 1))


def test_dates_order_visits_but_are_not_kept_and_no_order_is_made_up(archive):
    dates = {"a/1": "20210304", "b/1": "20200101"}
    archive.scan("in", {path: ANN | {"study": day, "date": day} for path, day in dates.items()})
    archive.scan("more", "P01/visit2/t1.nii P01/M3/t1.nii")

    assert [assignment.order for assignment in archive.assignment.values()] == [2, 1, None, None]
    stored = "".join(archive.db._connection.iterdump()).lower()
    assert not [each for each in ("20210304", "19610203", "smith", "737425") if each in stored]


def test_a_pattern_is_used_as_it_is_and_is_remembered(archive):
    scans = "A/001/base/t1.nii B/001/base/t1.nii B/P-2/t1.nii"
    archive.scan("week1", scans, pattern="{site}/{subject}/{session}")
    archive.scan("week2", "B/001/end/t1.nii late.zip/A/001/end/t1.nii")

    assert {(w.site, w.subject, w.session, w.person) for w in archive.assignment.values()} == {
        ("A", "001", "base", "001"),
        ("B", "001", "base", "B001"),
        ("B", "P-2", None, "P2"),
        ("B", "001", "end", "B001"),
        ("A", "001", "end", "001"),
    }
    assert not any(assignment.note for assignment in archive.assignment.values())


@pytest.mark.parametrize(
    ("root", "path"), [("shelf", "x/A/P01/M3/t1.nii"), ("w2/A", "P01/M3/t1.nii")]
)
def test_a_remembered_pattern_finds_its_start_in_a_deeper_or_shallower_tree(archive, root, path):
    archive.scan("in", "A/P01/base/t1.nii", pattern="{site}/{subject}/{session}")

    assignment = archive.scan(root, path)[f"{root}/{path}"]

    assert (assignment.site, assignment.subject, assignment.session) == ("A", "P01", "M3")


def test_a_pattern_outranks_headers_but_says_where_they_conflict(archive):
    archive.scan("in", {"P01/1": ANN, "P01/2": {"id": "002"}}, pattern="{subject}")

    assert archive.people() == 1
    assert all("two patients" in assignment.note for assignment in archive.assignment.values())


def test_people_who_are_scanned_one_by_one_are_not_merged_by_a_stray_copy(archive):
    archive.scan("ann", "t1.nii t2.nii=same").scan("bob", "t1.nii t2.nii=same")

    assert archive.people() == 2


def test_a_pattern_reads_part_of_a_name_and_counts_what_it_does_not_fit(archive):
    archive.scan("in", "x/smith_t1_b.nii y/smith_t2.nii z/odd.nii", pattern="*/{subject}_*")

    assert [assignment.subject for assignment in archive.assignment.values()][:2] == [
        "smith",
        "smith",
    ]
    assert "names no subject for 1 scan." in archive.said


@pytest.mark.parametrize("pattern", ["{patient}", "{subject", "*/*"])
def test_a_malformed_pattern_is_refused(pattern):
    with pytest.raises(ScansiftError, match="pattern"):
        check_pattern(pattern)


def test_a_pattern_of_many_stars_is_quick_to_find_that_it_does_not_fit(archive):
    archive.scan("in", "_".join("a" * 60) + ".nii", pattern="*_" * 20 + "{subject}-*")

    assert "names no subject for 1 scan." in archive.said


def test_a_table_names_people_by_id_folder_or_file_and_is_remembered(archive):
    scans = {"dicom/1": {"id": "ID-7741"}}
    scans |= dict.fromkeys(["Ann/baseline/x.nii", "Ann/week12/x.nii", "Bob/x.nii=b", "Cy/x.nii"])
    table = "Source;Subject;Session;Centre ID-7741;sub-001;A;York Ann/baseline;002;1; "
    archive.scan("in", scans, table=table + "Ann\\week12;002;2; in/Bob;003;; Dee;004;;")
    archive.scan("week2", "Bob/x.nii=b Bob/t2.nii Dee/x.nii", gone=["in/Bob/x.nii"])

    assert [
        (w.site, w.subject, w.session) for w in archive.assignment.values() if not w.unlisted
    ] == [
        ("York", "001", "A"),
        (None, "002", "1"),
        (None, "002", "2"),
        (None, "003", None),
        (None, "003", None),
        (None, "004", None),
    ]
    assert archive["in/Cy/x.nii"].unlisted
    assert not archive.scan("in", "", table="source,subject *,keep")["in/Cy/x.nii"].unlisted


def test_one_patients_id_does_not_capture_anothers_folder(archive):
    scans = {"first/301/1": {"id": "204"}, "second/401/1": {"id": "301"}}

    archive.scan("in", scans, table="source,subject 204,first 301,second")

    assert [assignment.subject for assignment in archive.assignment.values()] == ["first", "second"]


def test_a_name_that_several_peoples_folders_bear_means_none_of_them(archive):
    archive.scan("in", "north/01/t1.nii south/01/t1.nii", table="source,subject 01,A")

    assert all(assignment.unlisted for assignment in archive.assignment.values())
    assert "fit several people" in archive.said


def test_a_table_finds_a_folder_in_another_case_and_composition(archive):
    archive.scan("in", "Mu\u0308ller/t1.nii", table="source,subject M\u00dcLLER,A")

    assert [assignment.subject for assignment in archive.assignment.values()] == ["A"]


def test_a_subject_cannot_lead_out_of_a_data_set(archive):
    with pytest.raises(ScansiftError, match="row 2: BIDS allows only letters and digits"):
        archive.scan("in", "a/x.nii", table="source,subject a,../../b")


def test_pseudonyms_are_those_of_the_first_release(archive):
    archive.scan("in", {"ann/2021-03-04/t1.nii": None, "x/1": ANN | {"study": "1.2"}})

    folder, patient = f"{archive.top}/in/ann", hash_patient(**ANN, study="1.2")
    assert [
        (assignment.subject, assignment.session) for assignment in archive.assignment.values()
    ] == [
        (pseudonym(folder), pseudonym(f"{folder}/2021-03-04")),
        (pseudonym(patient.spelling), pseudonym(patient.study)),
    ]


SCANS = st.tuples(*map(st.sampled_from, (["P01", "P02", "P03"], ["V1", "V2"], ["t1", "t2"])))
STEPS = st.tuples(st.sampled_from(["deliver", "zip", "move"]), st.sets(SCANS, min_size=1))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, max_size=5))
def test_no_sequence_of_deliveries_and_moves_renames_doubles_or_merges_anyone(steps):
    archive, names, places = Archive("/trial"), {}, {}
    for week, (step, scans) in enumerate(steps):
        root = {"deliver": f"week{week}", "zip": f"upload{week}.zip"}.get(step, f"shelf/{week}x")
        gone = list(places) if step == "move" else []
        scans = sorted({*scans, *(places.pop(path) for path in gone)})
        places |= {f"{root}/{'/'.join(scan)}.nii": scan for scan in scans}
        archive.scan(root, " ".join(f"{'/'.join(s)}.nii={''.join(s)}" for s in scans), gone=gone)

        for path, (person, visit, _) in places.items():
            assert archive[path].subject == names.setdefault(person, archive[path].subject)
            assert archive[path].session == visit
        assert len(set(names.values())) == len(names)


def test_a_folder_that_cannot_be_found_still_has_its_people(archive):
    before = archive.scan("north", "ann/t1.nii ann/t2.nii").assignment
    archive.db.run("UPDATE rows SET state = 'missing', dirty = 1")

    archive.scan("north", "ann/flair.nii")

    assert before.items() <= archive.assignment.items()
    assert archive.people() == 1


def test_a_loose_copy_joins_its_person_whichever_comes_first(archive):
    archive.scan("inbox", "0001.nii=a 0002.nii=b").scan("in", "P01/t1.nii=a P01/t2.nii=c")
    archive.scan("late", "0007.nii=c")

    assert archive.people() == 2
    assert "apart" not in archive.scan("more", "a.nii=d b.nii=d").said
    assert archive["inbox/0002.nii"].subject != archive["late/0007.nii"].subject


def test_a_table_does_not_list_a_stranger_who_has_the_name_that_it_gives(archive):
    archive.scan("in", "sub-01/t1.nii sub-02/t1.nii", table="source,subject sub-01,02")

    assert archive.all("unlisted") == [False, True]


def test_people_whom_only_the_pattern_names_are_not_handed_over_in_silence(archive):
    scans, table = "smith/t1.nii jones/t1.nii", "source,subject smith,S01"

    archive.scan("in", scans, pattern="{subject}", table=table)

    assert "lacks 1 scan that the pattern names" in archive.said
