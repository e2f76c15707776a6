import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest
from pandas import DataFrame
from selenium.webdriver import ActionChains, Keys

from scansift import check, take_labels
from scansift.api.exporting import export_best
from scansift.api.scanning import scan_into
from scansift.catalogue.settings import Screening
from scansift.catalogue.verdicts import Verdict
from scansift.findings import Code, Finding
from scansift.outputs.views import publish
from scansift.results_folder import open_results
from scansift.screening.rows import unjudged
from tests.browser import KEYS, LAPTOP, PHONE, browser, page  # noqa: F401 (fixtures)
from tests.builders import phantom, truncate, write_dicom_series, write_nifti
from tests.serve.reviews import decisions, lay_out_trial, reviewing
from tests.services import eventually

# ruff: noqa: F811

REPORT = "results/report.html"


@pytest.fixture(scope="module")
def rows(tmp_path_factory, runner):
    return lay_out_trial(tmp_path_factory.mktemp("trial"), runner)


@pytest.fixture
def server(page, tmp_path, rows):
    with reviewing(tmp_path, rows) as service:
        page.open(service.address)
        page.expect("#headline", ["6 scans, 4 to look at"])
        yield service


def go_to(page, path):
    page.press(f"/ {path} Enter")
    page.find(".card[aria-current]", path)


def expect_middle(page, value):
    """Wait until the middle of the picture is as grey as this value is in the window shown."""

    def is_shown():
        black, white = map(float, page.texts(".readout")[0].split("window ")[1].split(" to "))
        picture = page.photograph("#panes")
        grey = picture.getpixel((picture.width // 2, picture.height // 2))[0]
        return abs(grey - 255 * min(1, (value - black) / (white - black))) < 2

    eventually(is_shown, seconds=30)


def test_decisions_by_keyboard_alone_reach_the_copy_and_the_export(page, server, tmp_path):
    page.press("n l flair Enter")
    page.expect("#headline", ["6 scans, 3 to look at"])
    page.press("n b")
    page.find(".card:nth-child(3)", "1 more like it")
    page.press("n a")
    page.find("#confirm-all", "Confirm all 2")
    page.press("y")
    page.find("#question", "Confirm the class of 2 scans?")
    page.press("Enter")
    page.expect("#headline", ["6 scans, none to look at"])
    assert server.stop() == 0

    page.open(tmp_path / "results/report.html")
    page.expect(".card .badge", ["✕ bad", "✓ corrected", "✓ confirmed", "✓ confirmed"])
    export_best(tmp_path / "results", tmp_path / "out", name="{label}-{subject}.nii.gz", jobs=1)
    names = sorted(file.name.split(".")[0] for file in (tmp_path / "out").glob("[FT]*.nii.gz"))
    assert names == ["FLAIR-1", "T1w-1", "T1w-3", "T1w-4"]


def test_steps_are_undone_in_turn_even_after_a_reload(page, server, tmp_path):
    go_to(page, "sub-1/x")
    page.press("l pd Enter c g")
    page.find(".good[aria-pressed=true]")
    page.driver.refresh()
    page.find(".card[aria-current]", "PD")

    page.press("z")
    page.find(".good[aria-pressed=false]")
    assert decisions(tmp_path) == {"sub-1/x.nii.gz": ("PD", None)}
    page.click("#undo")
    page.find(".card .label", "T2w")
    page.press("z")
    page.find("#toast", "nothing to undo")
    assert decisions(tmp_path) == {}


def test_every_slice_and_volume_can_be_seen_zoomed_windowed_and_compared(page, server):
    go_to(page, "series")

    page.press("Enter")
    page.find(".readout", "Slice 9 of 16, volume 1 of 3")
    expect_middle(page, 190)
    page.press("Up Up Up . .")
    page.find(".readout", "Slice 12 of 16, volume 3 of 3")
    expect_middle(page, 420)
    before = page.texts(".readout")
    page.find("#width").send_keys(KEYS["Left"] * 8)
    eventually(lambda: page.texts(".readout") != before)
    expect_middle(page, 420)
    width = page.find(".pane canvas").rect["width"]
    page.press("+ +")
    measure = "return arguments[0].getBoundingClientRect().width"
    eventually(lambda: page.run(measure, page.find(".pane canvas")) > 1.9 * width)
    page.press("0 s")
    page.expect(".pane figcaption", ["series.nii.gz", "T2w: x.nii.gz"])
    page.find(".pane:last-child .readout", "Slice 12 of 16")
    page.press("p")
    page.find(".pane:last-child .readout", "of 60")


def test_a_flagged_scan_opens_at_its_fault_beside_its_reference(page, server, rows, tmp_path):
    series, reference = (
        next(row for row in rows if row.path.endswith(end))
        for end in ("series.nii.gz", "1/t1.nii.gz")
    )
    fault = {"worst_plane": "axial", "worst_slice": 4, "worst_volume": 2, "flagged": True}
    verdict = replace(unjudged(series), nearest_reference=reference.path, **fault)
    with open_results(tmp_path / "results") as catalogue:
        catalogue.record_screening([Verdict(verdict, Finding(Code.FLAGGED, "A spike."))])
        catalogue.update_settings(screening=Screening(warnings=("An odd reference.",)))
    page.driver.refresh()
    page.expect(".warning", ["An odd reference."])
    page.find(".card .badge", "flagged")

    page.press("n Enter")
    page.find(".pane:first-child .readout", "Slice 4 of 16, volume 2 of 3")
    page.find(".pane:last-child figcaption", "sub-1/t1.nii.gz")
    page.press("c")
    page.find("#viewer .confirm[aria-pressed=true]")
    page.find("#viewer .badge", "flagged")
    page.press("g Esc")
    page.expect("#headline", ["6 scans, 4 to look at"])


def test_a_finger_reviews_a_scan_in_an_archive_and_the_visits_follow(page, server, tmp_path):
    page.resize(PHONE)
    page.tap("#views button", "Subjects")
    page.expect(".cell", ["✓", "doubtful", "✓", "doubtful", "doubtful", "doubtful"])

    page.tap("tr:nth-child(4) .cell")
    page.tap(".strip")
    page.find(".readout", "Slice 9 of 16")
    page.tap("#panes", drag=(0, -160))
    page.find(".readout", "Slice 16 of 16")
    page.tap("#viewer button", "Bad")
    page.tap("#close")
    page.tap("#views button", "Subjects")

    page.expect(".cell", ["bad"])
    page.tap(".chip")
    page.expect(".cell", ["✓", "doubtful", "✓", "doubtful", "doubtful", "bad"])
    assert decisions(tmp_path) == {"late.zip/sub-4/t1.nii.gz": (None, False)}


def test_a_decision_that_cannot_be_saved_is_not_shown_as_made(page, server):
    server.stop()

    page.press("n b")

    page.find("#toast", "Nothing was changed. scansift review has stopped.")
    assert page.seen(".badge.bad") == []
    page.expect("#keeping", ["scansift review has stopped."])
    page.press("Enter")
    page.find("#panes", "No picture")


def test_teaching_settles_the_rest_and_can_be_undone(page, tmp_path):
    for seed in range(7):
        write_nifti(tmp_path / f"in/{seed}.nii.gz", seed=seed)
    scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    with reviewing(tmp_path) as server:
        page.open(server.address)
        page.find(".card")
        page.press("Right l Odd Enter " * 5)
        page.find(".filter", "Odd 5")

        ActionChains(page.driver).double_click(page.find("#teach")).perform()
        page.find("#question", "It learns from 5 scans. Of the others, 2 would change class")
        assert len(page.seen("#question tr")) == 2
        page.press("b Esc")
        page.find(".filter", "Odd 5")
        assert not (tmp_path / "results/lessons").exists()

        page.press("t")
        page.find("#agree:enabled")
        # Asked again before the browser has said that the first question is closed.
        page.run("for (const id of ['cancel', 'teach']) document.getElementById(id).click()")
        page.find("#agree:enabled")
        page.find("#question li", "Odd: 5 examples")
        page.press("Tab Enter")
        page.find("#toast", "Learnt from 5 scans.")
        page.find(".filter", "Odd 7")
        assert page.texts(".card .badge").count("✓ confirmed") == 0
        page.click("#toast button", "Show the 2 changed")
        page.expect(".card .label", ["Odd", "Odd"])
        page.press("Right Enter z")
        page.find("#toast", "Undone: the teaching.")
        page.press("g Esc Esc")
        page.find(".filter", "Odd 5")
        assert [good for _, good in decisions(tmp_path).values()].count(True) == 1
        assert len(list(tmp_path.glob("results/lessons/*"))) == 1

        shutil.rmtree(tmp_path / "in")
        page.click(".card:has(.confirm[aria-pressed=true]) .strip")
        page.find(".readout", "Picture")
        page.find("#trouble", "moved or deleted")


@contextmanager
def second_tab(page, address):
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    try:
        page.resize(LAPTOP)
        page.open(address)
        page.find(".card")
        yield
    finally:
        page.driver.close()
        page.driver.switch_to.window(first)


def test_a_tab_shows_what_another_decided_and_undoes_only_its_own_steps(page, server, tmp_path):
    go_to(page, "sub-1/x")
    page.press("g")
    page.find(".good[aria-pressed=true]")
    with second_tab(page, server.address):
        page.press("z")
        page.find("#toast", "nothing to undo")
        go_to(page, "sub-1/x")
        page.press("l pd Enter")
        page.find(".card .label", "PD")

    page.find(".card .label", "PD")
    page.press("z")
    page.find(".good[aria-pressed=false]")
    assert decisions(tmp_path) == {"sub-1/x.nii.gz": ("PD", None)}


def test_confirming_a_group_spares_a_correction_that_the_tab_has_not_seen(page, server, tmp_path):
    go_to(page, "sub-3/t1")
    page.press("a")
    page.find("#confirm-all", "Confirm all 3")
    with open_results(tmp_path / "results") as catalogue:
        [number] = (row.number for row in catalogue.rows() if "sub-2" in row.path)
        with catalogue.db.transaction():  # The server waits, so the tab cannot hear of it first.
            catalogue.decide(labels={number: "PD"})
            page.press("y Enter")

    page.find("#toast", "1 scan had changed elsewhere")
    assert decisions(tmp_path)["sub-2/t1.nii.gz"] == ("PD", None)
    assert decisions(tmp_path)["sub-3/t1.nii.gz"] == ("T1w", None)


def test_a_copy_hands_back_its_own_changes_alone_and_they_do_not_return(page, tmp_path, rows):
    results, numbers = tmp_path / "results", dict(zip("abc", (1, 2, 3), strict=True))

    def decide(**marks):
        with open_results(results, "create") as catalogue:
            if not catalogue.count():
                catalogue.add(rows)
            catalogue.decide(good={numbers[name]: mark for name, mark in marks.items()})
            publish(catalogue)

    def marks():
        with open_results(results) as catalogue:
            return [row.good for row in catalogue.numbered([*numbers.values()])]

    def sent():
        shutil.copy(results / "report.html", tmp_path / "sent.html")
        return tmp_path / "sent.html"

    decide(a=True, b=True)
    page.open(sent())
    page.find(".card")
    for row, key in (rows[1], "u"), (rows[2], "b"):
        page.run("document.getElementById('search').value = ''")
        go_to(page, row.path.rpartition("/in/")[2])
        page.press(key)
    page.find("#keeping", "2 changes only in this browser")
    decide(a=False)
    page.press("d")
    page.expect("#keeping", ["2 changes downloaded."])

    take_labels(results, page.downloaded(tmp_path / "corrections.csv"))

    assert marks() == [False, None, False]
    assert not (results / "conflicts").exists()
    decide(c=None)
    page.open(sent())
    page.find(".filter", "bad 1")
    assert page.texts("#keeping") == []


def test_a_person_whom_the_table_of_subjects_lacks_is_shown_as_left_out(page, server, tmp_path):
    (tmp_path / "subjects.csv").write_text("source,subject\nsub-1,A\nsub-2,B\nsub-3,C\n")
    with open_results(tmp_path / "results") as catalogue:
        catalogue.use_subjects(tmp_path / "subjects.csv")

    page.find(".filter", "unlisted 1")
    page.expect("#headline", ["6 scans, 3 to look at"])


def test_a_copy_can_change_its_mind_after_its_download_was_taken(page, tmp_path, rows):
    with open_results(tmp_path / "results", "create") as catalogue:
        catalogue.add(rows)
        publish(catalogue)
    shutil.copy(tmp_path / "results/report.html", tmp_path / "sent.html")
    page.open(tmp_path / "sent.html")
    page.find(".card")
    go_to(page, "sub-1/x")

    steps = {"g": (None, True), "b": (None, False), "l pd Enter": ("PD", False), "u": None}
    for number, (keys, decided) in enumerate(steps.items()):
        page.press(keys)
        page.press("d")
        take_labels(tmp_path / "results", page.downloaded(tmp_path / f"{number}.csv"))
        assert decisions(tmp_path).get("sub-1/x.nii.gz") == decided


def test_a_mark_that_was_not_downloaded_outlasts_a_class_chosen_elsewhere(page, tmp_path, rows):
    with open_results(tmp_path / "results", "create") as catalogue:
        catalogue.add(rows)
        publish(catalogue)
        page.open(tmp_path / "results/report.html")
        page.find(".card")
        go_to(page, "sub-1/x")
        page.press("b")
        page.find("#keeping", "1 change")
        [number] = (row.number for row in catalogue.rows() if "sub-1/x" in row.path)
        catalogue.decide(labels={number: "PD"})
        publish(catalogue)

    page.driver.refresh()

    page.find(".filter", "PD 1")
    page.find(".filter", "bad 1")


def redo(page):
    ActionChains(page.driver).key_down(Keys.SHIFT).send_keys("z").key_up(Keys.SHIFT).perform()


@pytest.fixture(params=["served", "file"])
def address(request, server, tmp_path, page):
    """The live page, or its copy."""
    page.open(found := server.address if request.param == "served" else tmp_path / REPORT)
    page.find(".card")
    return found


def test_steps_are_redone_in_turn_until_something_else_is_decided(page, address):
    go_to(page, "sub-1/x")
    page.press("l pd Enter b z z")
    page.find(".card .label", "T2w")

    redo(page)
    page.find(".card .label", "PD")
    redo(page)
    page.find(".bad[aria-pressed=true]")

    page.press("z g")
    page.find(".good[aria-pressed=true]")
    redo(page)
    page.find("#toast", "nothing to redo")


@pytest.mark.parametrize("key", ["undo", "redo"])
def test_neither_undo_nor_redo_overrules_another_tab(page, address, key):
    go_to(page, "sub-1/x")
    page.press("l pd Enter" if key == "undo" else "l pd Enter z")
    page.find(*((".card .label", "PD") if key == "undo" else ("#toast", "Undone")))
    with second_tab(page, address):
        go_to(page, "sub-1/x")
        page.press("l flair Enter")
        page.find(".card .label", "FLAIR")
    page.find(".card .label", "FLAIR")

    page.press("z") if key == "undo" else redo(page)

    page.find("#toast", "elsewhere since")
    page.expect(".card .label", ["FLAIR"])


def test_no_second_click_stray_enter_or_letter_in_a_menu_decides(page, server, tmp_path):
    ActionChains(page.driver).double_click(page.find(".card .bad")).perform()
    page.find(".bad[aria-pressed=true]")
    page.press("b Enter")
    page.find("#viewer .readout")
    page.find("#plane").send_keys("cgu")
    page.press("Esc")
    page.find("#order").send_keys("By class")
    page.click(".filter", "review")
    page.press("y Esc")

    page.expect("#keeping", ["All decisions are saved."])
    assert decisions(tmp_path) == {"sub-1/x.nii.gz": (None, False)}


def test_nothing_is_called_saved_until_it_is(page, server, tmp_path):
    with open_results(tmp_path / "results") as catalogue, catalogue.db.transaction():
        page.press("n b")
        page.expect("#keeping", ["Saving…"])
        assert page.seen(".badge.bad") == []

    page.expect("#keeping", ["All decisions are saved."])
    page.find(".badge.bad")


def test_the_scans_that_block_a_visit_come_first_once_a_protocol_is_known(page, server, tmp_path):
    check(tmp_path / "results", require="T1w")

    page.find(".filter", "blocks a visit 3")
    page.click("#resort")
    page.find("#view section:first-child", "Blocking a visit")
    assert "sub-1" not in page.find("#view section:first-child").text
    page.press("n c")
    page.find(".filter", "blocks a visit 2")
    page.find(".filter", "will be exported 3")


def test_a_scan_with_lost_slices_stays_in_the_queue_and_says_what_it_needs(page, tmp_path):
    write_dicom_series(tmp_path / "in/P01", phantom())
    sorted((tmp_path / "in/P01").iterdir())[7].unlink()
    scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    with reviewing(tmp_path) as server:
        page.open(server.address)
        page.find(".needs", "It needs its class confirmed; and its files mended")

        page.press("n l t1w Enter g")

        page.find(".good[aria-pressed=true]")
        page.expect(".needs", ["It needs its files mended, or a mark of Bad."])
        page.expect("#headline", ["1 scan, 1 to look at"])
    assert export_best(tmp_path / "results", tmp_path / "out", jobs=1)[0].action == "held"
    assert check(tmp_path / "results", require="T1w")[0].state == "doubtful"


def test_no_card_moves_when_scans_arrive_until_that_is_asked_for(page, server, tmp_path):
    before = page.texts(".card .path")
    page.press("n")
    write_nifti(tmp_path / "late/sub-9/a.nii.gz", seed=9)

    scan_into(tmp_path / "late", tmp_path / "results", jobs=1)

    page.find("#headline", "7 scans")
    page.press("b")
    page.find(".badge.bad")
    assert page.texts(".card .path") == before
    assert decisions(tmp_path) == {"sub-1/x.nii.gz": (None, False)}
    page.click("#resort")
    page.find(".card", "sub-9")
    assert page.seen("#resort") == []


def test_labelling_many_has_no_default_class_and_asks_first(page, server, tmp_path):
    page.click(".filter", "review")
    page.click("#label-all")

    page.press("Enter Enter pd Enter")

    page.find("#question", "Label 4 scans PD?")
    page.press("Esc")
    assert decisions(tmp_path) == {}


def test_a_key_that_is_held_down_answers_no_question(page, server):
    page.click(".filter", "review")
    page.press("y")
    hold = "new KeyboardEvent('keydown', {key: 'Enter', repeat: true, cancelable: true})"

    assert page.run(f"return arguments[0].dispatchEvent({hold})", page.find("#agree")) is False


def expect_behind_dialog(page, label):
    read = "return document.querySelector('.card .label').textContent"
    eventually(lambda: page.run(read) == label, seconds=30)


@pytest.mark.parametrize(("opening", "closing"), [("l", "flair Enter"), ("y", "Enter")])
def test_an_open_dialog_spares_a_scan_that_changes_behind_it(page, address, opening, closing):
    go_to(page, "sub-1/x")
    page.press(opening)
    with second_tab(page, address):
        go_to(page, "sub-1/x")
        page.press("l pd Enter")
        page.find(".card .label", "PD")
    expect_behind_dialog(page, "PD")

    page.press(closing)

    page.find("#toast", "1 scan had changed elsewhere" if opening == "l" else "0 scans confirmed")
    page.expect(".card .label", ["PD"])


def test_confirming_spares_a_scan_whose_guess_changed_behind_the_question(
    page, server, rows, tmp_path
):
    go_to(page, "sub-1/x")
    page.press("y")
    page.find("#question", "1 T2w")
    [row] = (row for row in rows if "sub-1/x" in row.path)
    with open_results(tmp_path / "results") as catalogue:
        catalogue.add([replace(row, label="PD")])
    expect_behind_dialog(page, "PD")

    page.press("Enter")

    page.find("#toast", "1 scan had changed elsewhere")
    assert decisions(tmp_path) == {}


def test_a_key_only_brings_back_a_card_that_is_out_of_sight(page, server, tmp_path):
    page.resize(PHONE)
    page.press("n")
    page.run("document.getElementById('stage').scrollTop = 5000")

    page.press("b g")

    page.find(".good[aria-pressed=true]")
    page.press("z")
    page.find(".good[aria-pressed=false]")
    assert decisions(tmp_path) == {}


def test_escape_leaves_the_search_box_and_the_sort_menu(page, server, tmp_path):
    page.press("/ nothing Esc Esc n g")
    page.find(".good[aria-pressed=true]")
    page.run("arguments[0].focus()", page.find("#order"))

    page.press("Esc b")

    page.find(".badge.bad")


def test_a_body_part_that_is_typed_becomes_a_class(page, server, tmp_path):
    page.press("n l abdomen Enter")

    page.find(".card .label", "abdomen")


def test_a_missing_scan_and_a_file_that_blocks_its_visit_are_counted(page, tmp_path):
    scans = [write_nifti(tmp_path / f"in/sub-{n}/t1.nii", seed=n) for n in range(3)]
    truncate(scans[0])
    scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    take_labels(tmp_path / "results", DataFrame({"path": scans[1:], "label": "T1w"}))
    scans[1].unlink()
    scan_into(tmp_path / "in", tmp_path / "results", jobs=1)
    check(tmp_path / "results", require="T1w")

    with reviewing(tmp_path) as server:
        page.open(server.address)

        page.find("#view section:first-child", "cut short")
        page.find(".filter", "blocks a visit 1")
        for count in ("will be exported 1", "not found 1", "left out 1"):
            page.find("#export-states .filter", count)
