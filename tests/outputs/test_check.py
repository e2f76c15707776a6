from dataclasses import replace

import openpyxl
import pytest

from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.findings import Code, Finding
from scansift.outputs.check import best_scans, check_visits, draft_protocol
from scansift.outputs.check_files import claim_file, write_cells
from scansift.outputs.limits import Limits
from scansift.outputs.protocol import Protocol
from scansift.outputs.queries import query
from scansift.records import Scan, Status, SubjectAssignment
from scansift.screening.result import ScreenResult
from tests.outputs.rows import with_findings


def row(path, label="T1w", header=None, **fields):
    subject, session, _ = path.split("/")
    assignment = SubjectAssignment(
        subject=subject, person=subject, session=session, own_session=session
    )
    usual = {"status": Status.OK, "shape": (200, 200, 160), "voxel_mm": (1, 1, 1), "id": path}
    scan = Scan(path, (path,), "dicom", header=header or {})
    fields = {"assignment": assignment} | usual | fields
    return with_findings(ScreenResult(path=path, label=label, scan=scan, **fields))


def states(rows, require="T1w"):
    protocol = Protocol.requiring(require) if isinstance(require, str) else require
    return [cell.state for cell in check_visits(rows, protocol)]


COARSE = {"shape": (200, 200, 32), "voxel_mm": (1, 1, 5)}
FINE = {"shape": (400, 400, 320), "voxel_mm": (0.5, 0.5, 0.5)}


@pytest.mark.parametrize(
    ("winner", "loser", "why"),
    [
        (COARSE, {"good": False, "reviewed": True}, "only usable"),
        (COARSE, {"flagged": True}, "only usable"),
        (COARSE | {"good": True, "flagged": True}, {"reviewed": True}, "marked it good"),
        (COARSE | {"reviewed": True}, {}, "confirmed"),
        (COARSE, {"header": {"ImageType": ["DERIVED", "SECONDARY"]}}, "original"),
        (COARSE, FINE | {"shape": (400, 400, 90)}, "covers more"),
        ({"volumes": 200}, FINE | {"volumes": 12}, "more volumes"),
        ({"score": 0.9, "threshold": 1}, COARSE | {"score": 0.1, "threshold": 1}, "finest"),
        ({"score": 0.1, "threshold": 1}, {"score": 0.9, "threshold": 1}, "least suspect"),
        ({"copy_group": "x"}, {"copy_group": "x", "duplicate_of": "P1/V1/b"}, "only usable"),
    ],
)
def test_the_best_scan_is_chosen_in_order_of_merit_and_says_why(winner, loser, why):
    rows = [row("P1/V1/a", **loser), row("P1/V1/b", **winner)]

    for ordered in (rows, rows[::-1]):
        (cell,) = best_scans(ordered)
        assert (cell.path, cell.state, cell.best) == ("P1/V1/b", "present", rows[1])
        assert why in cell.reason


@pytest.mark.parametrize(
    ("scan", "expected"),
    [
        (row("P1/V1/a", status=Status.REVIEW), "doubtful missing"),
        (row("P1/V1/a", "T1w-post", status=Status.REVIEW), "doubtful missing"),
        (row("P1/V1/a", "T2w", status=Status.REVIEW, header_label="FLAIR"), "missing doubtful"),
        (row("P1/V1/a", "unknown", status=Status.UNKNOWN, closest="FLAIR"), "missing doubtful"),
        (row("P1/V1/a", "T2w", reviewed=True, closest="FLAIR"), "missing missing"),
        (row("P1/V1/flair.nii", None, status=Status.ERROR), "missing doubtful"),
        (row("P1/V1/7.nii", None, status=Status.ERROR), "doubtful doubtful"),
        (row("P1/V1/a", status=Status.REVIEW, flagged=True), "bad missing"),
        (row("P1/V1/a", reviewed=True, flagged=True), "bad missing"),
        (row("P1/V1/a", good=False), "bad missing"),
    ],
)
def test_a_scan_that_may_exist_is_not_called_missing(scan, expected):
    assert states([scan], "t1, Flair") == expected.split()


def test_a_scan_of_uncertain_owner_is_doubtful_though_its_class_is_confirmed():
    scan = row("P1/V1/a", reviewed=True)

    assert states([replace(scan, findings=(Finding(Code.SUBJECT_CONFLICT, "Two."),))]) == [
        "doubtful"
    ]


def test_a_fault_in_the_files_is_named_before_a_doubt_of_the_class():
    findings = (Finding(Code.CLASS_IN_DOUBT), Finding(Code.FAULTY_GEOMETRY, "Uneven."))
    scan = replace(row("P1/V1/a", status=Status.REVIEW), findings=findings)

    (cell,) = check_visits([scan], Protocol.requiring("T1w"))

    assert query(cell).endswith("has a doubtful geometry. Please send it again.")


@pytest.mark.parametrize(("good", "state"), [(None, "off-protocol"), (True, "present")])
def test_a_few_slices_of_a_series_do_only_once_marked_good(good, state):
    assert states([row("P1/V1/a", reviewed=True, is_excerpt=True, good=good)]) == [state]


def test_nothing_is_required_of_a_person_who_is_excluded():
    scan = row("P1/V1/a")
    excluded = replace(scan.assignment, unlisted=True, excluded=True)

    assert states([replace(scan, assignment=excluded), row("P2/V1/a", "T2w")]) == ["missing"]


def test_limits_name_each_breach_and_what_could_not_be_checked():
    limits = Limits(max_voxel_mm=1, planes=("sagittal",), facts={"echo_time_ms": (2, 4)})
    rows = [
        row("P1/V1/a", header={"EchoTime": 0.012}, plane="axial", **COARSE),
        row("P2/V1/a", voxel_mm=(1, 1, 1.0000001), plane="sagittal"),
    ]

    off, unchecked = check_visits(rows, Protocol(("T1w",), limits={"t1": limits}))

    assert (off.state, unchecked.state) == ("off-protocol", "present")
    assert off.reason == (
        "The T1w is outside the protocol: its voxels are 1 x 1 x 5 mm, and no side may exceed "
        "1 mm; it is axial, and must be sagittal; its echo time is 12 ms, and must be 2 to 4 ms."
    )
    assert "does not state its echo time" in unchecked.reason


@pytest.mark.parametrize(("ongoing", "last"), [(False, [("M6", "T1w", "missing")]), (True, [])])
def test_absent_visits_are_missing_unless_they_are_not_yet_due(ongoing, last):
    protocol = Protocol(("T1w",), ("baseline", "M3", "M6"), ongoing, {"Baseline": ("CT",)})

    cells = check_visits([row("P1/month03/a")], protocol)

    assert [(cell.session, cell.label, cell.state) for cell in cells] == [
        ("baseline", "CT", "missing"),
        ("month03", "T1w", "present"),
        *last,
    ]


def test_a_draft_is_what_most_visits_have_and_survives_its_file(tmp_path):
    rows = [
        row(f"P{n}/V{v}/a", header={"RepetitionTime": 2}, plane="axial")
        for n in range(4)
        for v in (1, 2)
    ]
    rows += [row("P0/V3/a", header={"RepetitionTime": 0.5}, plane="axial"), row("P0/V1/b", "CT")]

    draft = draft_protocol(rows)
    (tmp_path / "p.toml").write_text(draft.toml())

    facts = {"repetition_time_ms": (1500, 2500), "slices": (120, 200)}
    limits = Limits(1.25, 1.25, ("axial",), facts=facts)
    assert draft == Protocol(("T1w",), ("V1", "V2"), limits={"T1w": limits})
    assert Protocol.load(tmp_path / "p.toml") == draft
    assert [each for each in states(rows, draft) if each != "present"] == ["off-protocol"]


USUAL_RUN = {
    **{"FlipAngle": 80, "MagneticFieldStrength": 3, "PhaseEncodingDirection": "j-"},
    **{"MultibandAccelerationFactor": 4, "ReceiveCoilName": "Head_32", "bvals": [0, 1000]},
}


@pytest.mark.parametrize(
    ("header", "fields", "breach"),
    [
        ({}, {"volumes": 3}, "number of volumes is 3, and must be 36 to 44"),
        ({}, {"shape": (200, 200, 60)}, "number of slices is 60, and must be 120 to 200"),
        ({"FlipAngle": 52}, {}, "flip angle is 52 degrees, and must be 72 to 88 degrees"),
        ({"MagneticFieldStrength": 15000}, {}, "field strength is 1.5 T"),
        ({"PhaseEncodingDirection": "j"}, {}, "phase encoding is j, and must be j-"),
        ({"MultibandAccelerationFactor": 3}, {}, "multiband factor is 3, and must be 4."),
        ({"ReceiveCoilName": "Body"}, {}, "coil is Body, and must be Head_32"),
        ({"bvals": [0, 700]}, {}, "highest b-value is 700"),
    ],
)
def test_a_draft_finds_the_fact_in_which_one_scan_is_unlike_the_rest(
    tmp_path, header, fields, breach
):
    rows = [row(f"P{n}/V1/a", "DWI", USUAL_RUN, volumes=(39, 40, 40, 40, 42)[n]) for n in range(5)]
    rows += [row("P5/V1/a", "DWI", USUAL_RUN | header, **{"volumes": 40} | fields)]
    (tmp_path / "p.toml").write_text(draft_protocol(rows).toml(), encoding="utf-8")

    *usual, odd = check_visits(rows, Protocol.load(tmp_path / "p.toml"))

    assert [cell.state for cell in usual] == ["present"] * 5
    assert (odd.state, odd.reason.count(" must ")) == ("off-protocol", 1)
    assert breach in odd.reason


def test_a_limit_may_be_one_value_and_text_in_any_case(tmp_path):
    limits = 'field_strength_t = 3\nplanes = "Axial"\nmanufacturer = "siemens"\ncoil = ["A", "B"]'
    (tmp_path / "p.toml").write_text(f'require = ["T1w"]\n[limits.T1w]\n{limits}')
    header = {"MagneticFieldStrength": 2.89362, "Manufacturer": "SIEMENS", "ReceiveCoilName": "b"}
    rows = [row("P1/V1/a", header=header), row("P2/V1/a", header=header | {"Manufacturer": "GE"})]

    assert states(rows, Protocol.load(tmp_path / "p.toml")) == ["present", "off-protocol"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('version = 3\nrequire = ["T1w"]', "only versions up to 2"),
        ('requires = ["T1w"]', "unknown field `requires`"),
        ('require = ["T1w"]\n[limits.T1w]\necho_time_ms = [4, 2]', "least, most"),
        ('require = ["T1w"]\n[limits.T1w]\nplanes = ["oblique"]', "oblique"),
        ('require = ["T1w"]\n[limits.T1w]\nflip = 9', "`flip` is none of the limits .* volumes"),
        ('require = ["T1w"]\n[limits.T1w]\nvolumes = "many"', "volumes must be a number"),
        ('require = ["T1w"]\n[limits.T1w]\ncoil = 32', "coil must be a text"),
        ('require = ["T1w"]\n[limits.T1w]\nphase_encoding = "AP"', "one of i, i-, j"),
        ('require = ["T1w"]\nlimits = 3', "Expected `object`"),
        ('require = ["T1w", "FLIAR"]', "'FLIAR' is no class"),
        ("require = T1w", "line 1"),
    ],
)
def test_a_faulty_protocol_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)

    with pytest.raises(ScansiftError, match=cause):
        check_visits([], Protocol.load(tmp_path / "p.toml"))


def test_the_workbook_speaks_in_the_sites_names_and_replies_are_never_overwritten(tmp_path):
    assignment = SubjectAssignment(
        subject="3f9a", person="3f9a", own_subject="=1+1\x01", own_session="007"
    )
    cells = check_visits([row("P1/V1/a", assignment=assignment)], Protocol.requiring("T1w,FLAIR"))
    file = tmp_path / "queries.xlsx"
    for _ in range(2):
        claim_file(file, [])
        with Catalogue() as catalogue:
            write_cells(cells, file, catalogue)

    book = openpyxl.load_workbook(file)
    _, query = book.active.iter_rows()
    assert [box.value for box in query][1:5] == ["3f9a", None, "FLAIR", "missing"]
    assert [box.value for box in query][8:10] == ["=1+1?", "007"]
    assert query[8].data_type == "s"
    assert query[6].value.startswith("=1+1?, visit 007: ")
    assert query[6].value.endswith("Please send the FLAIR, or tell us why there is none.")

    query[7].value = "Sent on Friday."
    book.save(file)
    with pytest.raises(ScansiftError, match="would be lost"):
        claim_file(file, [])
