"""The page for the investigator, in real browsers."""

import json

import pytest

from benchmarks.screening import faults
from scansift import ScansiftError, check, scan_into, screen
from scansift.results_folder import open_results
from tests.browser import PHONE, browser, page  # noqa: F401 (fixtures)
from tests.screening.phantoms import person, repeat, spoiled, write

# ruff: noqa: F811

PRIVATE = {"PatientID": "HOSP774411", "PatientName": "Doe^Jane", "SeriesDescription": "t1 Miller"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secretplace")
    scans = {f"leeds/P{n}/baseline": person(n) for n in range(3)}
    scans |= {f"leeds/P{n}/month6": repeat(n) for n in range(3)}
    scans |= {"<b>york/P3/baseline": person(3), "<b>york/P3/month6": spoiled(faults.noise, 3)}
    scans |= {"<b>york/P4/baseline": repeat(0, seed=1), "<b>york/Withdrew/baseline": person(5)}
    for visit, scan in scans.items():
        file = write(folder / "in" / visit / "secretfile.nii", scan)
        sidecar = {"FlipAngle": 30 if "P1" in visit else 9, "RepetitionTime": 2.3}
        file.with_suffix(".json").write_text(
            json.dumps(sidecar | (PRIVATE if "P2" in visit else {}))
        )
    (table := folder / "subjects.csv").write_text("source,subject\nWithdrew,exclude\n*,keep\n")
    pattern = "{site}/{subject}/{session}"
    rows = scan_into(folder / "in", folder / "results", pattern=pattern, subjects=table)
    with open_results(folder / "results") as catalogue:
        catalogue.decide(labels={row.number: "T1w" for row in rows})
    screen(folder / "results")
    (folder / "p.toml").write_text('require = ["t1"]\n[limits.t1]\nflip_angle_degrees = 9')
    check(folder / "results", protocol=folder / "p.toml")
    return folder / "results"


def cells(page, rows):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText ?? '')"
    return [" ".join(each.split()) for each in page.driver.execute_script(script, rows)]


def test_the_page_accounts_for_every_scan_and_visit(cli, results, page, tmp_path):
    done = cli("check", results, "-o", file := tmp_path / "cohort.html")
    page.open(file.as_uri())

    assert done.returncode == 1
    assert cells(page, ".tiles b") == ["5", "3", "3", "3"]
    assert cells(page, "#came tbody tr") == ["T1w 10 3 7"]
    assert sorted(cells(page, "#left-out tbody tr")) == [
        "It is outside the protocol. 2 T1w (2)",
        "Screening flagged it: noise. 1 T1w (1)",
        "The same head was sent for another person too. 3 T1w (3)",
        "The table of subjects leaves this person out. 1 T1w (1)",
    ]
    assert cells(page, "#sites tbody tr") == ["<b>york 2 1/3 1/3", "leeds 3 2/6 2/6"]
    assert cells(page, "#sharing li") == ["<b>york / P4; leeds / P0"]
    assert cells(page, ".protocols tbody tr")[1] == (
        "2 Differs in flip angle: 30 degrees. Outside the protocol: 2. leeds / P1"
    )
    assert len(cells(page, ".quality svg")) == 2 * len(cells(page, ".trends svg")) == 10
    assert len(cells(page, "#gaps tbody tr")) == 6
    assert page.driver.print_page()
    page.resize(PHONE)
    assert page.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_it_holds_no_path_id_picture_or_person_who_is_left_out(results, tmp_path):
    check(results, out=tmp_path / "cohort.html")

    text = (tmp_path / "cohort.html").read_text()
    private = ("secret", "774411", "Doe", "Miller", "Withdrew", "<img", "data:", "<script", "http:")
    assert [each for each in private if each in text] == []


def test_one_site_sees_nothing_of_another_and_only_our_own_page_is_replaced(results, tmp_path):
    check(results, out=(file := tmp_path / "cohort.html"))

    check(results, site="leeds", out=file)

    assert "york" not in file.read_text()
    with pytest.raises(ScansiftError, match="would be lost"):
        check(results, out=results / "report.html")


def test_it_needs_neither_a_protocol_nor_a_screening(tmp_path):
    rows = scan_into(write(tmp_path / "in/P01/t1.nii", person(1)), tmp_path / "r")
    with open_results(tmp_path / "r") as catalogue:
        catalogue.decide(labels={row.number: "T1w" for row in rows})

    check(tmp_path / "r", out=tmp_path / "cohort.html")

    assert "have not been judged for quality: 1." in (tmp_path / "cohort.html").read_text()


def test_the_review_shows_both_scans_of_a_head_under_two_subjects(results, page):
    page.open((results / "report.html").as_uri())

    assert "in/<b>york/P4/baseline" in page.find(".strip", "york/P4").text
    assert page.find(".strip", "york/P4").text.startswith("This scan")
    page.click(".strip", "york/P4")
    page.find("#panes > :nth-child(2)", "york/P4/baseline")
