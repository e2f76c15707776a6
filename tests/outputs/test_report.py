import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from scansift.api.scanning import scan_with
from scansift.classes import proper_label
from scansift.judge.model import Model
from scansift.outputs import report
from scansift.outputs.report import write_report
from scansift.records import Embedding, Result, Scan, Status, SubjectAssignment
from scansift.screening.result import ScreenResult
from tests.browser import PHONE, browser, page  # noqa: F401 (fixtures)
from tests.builders import AXIAL, PATIENT, phantom, write_dicom_series, write_nifti
from tests.outputs.rows import with_findings
from tests.services import eventually

# ruff: noqa: F811, RUF001


def jpeg(grey):
    file = io.BytesIO()
    Image.new("L", (16, 16), grey).save(file, "JPEG")
    return file.getvalue()


def row(path, label="T1w", status="ok", confidence=0.9, *, grey=10, kind=Result, **fields):
    embedding = Embedding(
        vectors=np.random.default_rng(grey).normal(size=(3, 8)),
        shape=(16, 16, 5),
        voxel_mm=(1, 1, 5),
        plane="axial",
        volumes=1,
        fingerprint="",
        thumbnails=tuple(jpeg(grey + step) for step in range(5)),
    )
    subject = fields.get("subject", path.partition("/")[0])
    assignment = SubjectAssignment(
        subject=subject, person=subject, own_subject=f"patient {subject}"
    )
    facts = {
        "label": label,
        "closest": label,
        "voxel_mm": (1, 1, 5),
        "confidence": confidence,
        "embedding": embedding,
    }
    facts |= {"id": f"id{grey}", "subject": subject, "assignment": assignment}
    return with_findings(kind(path=path, status=Status(status), **facts | fields))


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [
        row("a/t1.nii", description="MPRAGE", grey=20),
        row("a/t2.nii", "T2w", confidence=0.95, grey=40),
        row("b/t1.nii", "T1w", "review", 0.7, reason="It may be FLAIR.", grey=60),
        row("b/t1b.nii", "T1w", "review", 0.5, grey=80),
        row("b/odd.nii", "unknown", "unknown", 0.1, closest="CT", grey=100),
        with_findings(Result(path="notes.bin", status=Status.SKIPPED, reason="No scan.")),
        with_findings(Result(path="cut.nii", status=Status.ERROR, reason="The file is cut short.")),
    ]


@pytest.fixture
def show(page, tmp_path):
    def show(rows, folder="out"):
        page.open(write_report(rows, tmp_path / folder))
        page.find("#position", " ")

    return show


def card(path):
    return f'.card[aria-label="{path}"]'


def expect_grey(page, selector, grey):
    def middle():
        picture = page.photograph(selector)
        return picture.getpixel((picture.width // 2, picture.height // 2))[0]

    eventually(lambda: middle() == grey, seconds=30)


def download(page, target):
    page.press("d")
    with page.downloaded(target).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_first_screen_has_the_work_left_and_the_worst_first(page, show, rows):
    show([*rows, row("c/flair.nii", "T2w", "review", 0.99, header_label="FLAIR")])

    page.expect("#headline", ["7 scans, 4 to look at, 1 unreadable"])
    page.expect(".card .path", ["b/odd.nii", "c/flair.nii", "b/t1b.nii", "b/t1.nii"])
    page.expect("#to-do button", ["? unknown 1", "! review 3"])
    page.find(card("b/t1.nii"), "It may be FLAIR. – not screened ! waiting It needs its class")
    page.find(card("b/t1.nii"), "T1w 70%")
    expect_grey(page, f"{card('b/t1.nii')} img", 60)


def test_filters_search_and_sort_combine(page, show, rows):
    show(rows)

    page.click(".filter", "T1w")
    page.find("#order").send_keys("Surest")
    page.expect(".card .path", ["a/t1.nii", "b/t1.nii", "b/t1b.nii"])
    page.click(".filter", "review")
    page.press("/ flair Space B/")
    page.expect(".card .path", ["b/t1.nii"])


def test_the_keyboard_alone_makes_the_work_fall_and_downloads_it(page, show, rows, tmp_path):
    show(rows)

    page.press("n l QSM Up Enter")
    page.expect("#headline", ["6 scans, 2 to look at, 1 unreadable"])
    page.press("n b u l Down Enter")
    page.find(card("b/t1b.nii"), "T1w-post was T1w")
    page.press("n Enter c g Esc")
    page.expect("#headline", ["6 scans, none to look at, 1 unreadable"])
    page.driver.refresh()

    page.find(".card[aria-current]", "b/t1.nii")
    page.expect("#keeping", ["3 changes only in this browser: download to keep."])
    assert [(e["path"], e["label"], e["good"]) for e in download(page, tmp_path / "c.csv")] == [
        (str(tmp_path / "b/odd.nii"), "QSM", ""),
        (str(tmp_path / "b/t1.nii"), "T1w", "yes"),
        (str(tmp_path / "b/t1b.nii"), "T1w-post", ""),
    ]


def test_a_card_names_the_variants_of_the_class_that_it_has(page, show, rows):
    header = {"Manufacturer": "GE", "MagneticFieldStrength": 1.5, "EchoTime": 0.12}
    scan = Scan("c/1.dcm", (), "dicom", "Ax +C fs", header)
    show([row("c/1.dcm", "T1w-post", "review", scan=scan)])
    page.expect(".card .variants", ["Variant: fat suppression"])

    page.press("j l flair Enter")
    page.expect(".card .variants", ["Variant: contrast agent, fat suppression"])
    page.click(".card .strip")
    page.find("#viewer", "Scanner GE, 1.5 T Timings TE 120 ms")


def test_after_tab_a_key_acts_on_the_card_that_has_the_focus(page, show, rows):
    show(rows)

    page.press("Right Tab Tab Tab Tab Tab b")

    page.expect(".card:has(.badge.bad) .path", ["b/t1b.nii"])


def test_a_typed_class_means_what_it_does_to_the_export(page, show, rows):
    show(rows)

    for typed in ("T2 FLAIR", "fMRI", "t1+c", "T2*"):
        page.click(f"{card('b/odd.nii')} .label")
        page.press(f"{typed.replace(' ', ' Space ')} Enter")
        page.expect(f"{card('b/odd.nii')} .label", [proper_label(typed)])


def test_labelling_all_spares_corrections_and_can_be_undone(page, show, rows):
    show(rows)
    page.click(".filter", "review")
    page.press("Right l flair Enter")

    page.click("#label-all", "Label all 1")
    page.press("pd Enter")
    page.click("#agree", "Label")
    page.expect(".card .label", ["FLAIR", "PD"])
    page.click("#toast button", "Undo")
    page.expect(".card .label", ["FLAIR", "T1w"])
    page.click("#forget")
    page.expect(".card .label", ["T1w", "T1w"])
    page.press("z")
    page.expect(".card .label", ["FLAIR", "T1w"])


@pytest.mark.parametrize("separator", [",", ";"])
def test_a_colleagues_copy_loads_corrections(page, show, rows, tmp_path, separator):
    show(rows)
    page.press("n l QSM Up Enter n b")
    page.find("#keeping", "2 changes")
    lines = download(page, tmp_path / "c.csv")
    with (tmp_path / "c.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows([lines[0], [], *(line.values() for line in lines)])
    page.run("localStorage.clear()")
    show([replace(each, origin=f"/elsewhere/{each.path}") for each in rows], "sent")

    page.driver.find_element("id", "table").send_keys(str(tmp_path / "c.csv"))

    page.find(card("b/odd.nii"), "QSM")
    page.expect(".card:has(.badge.bad) .path", ["b/t1b.nii"])


def test_corrections_that_the_first_release_kept_are_taken_up(page, show, rows, tmp_path):
    show(rows)
    key = f"scansift:1:{tmp_path / 'b/odd.nii'}"
    page.run("localStorage.setItem(...arguments)", key, json.dumps({"label": "QSM"}))

    page.driver.refresh()
    page.click(".filter", "decided")

    page.expect(".card .label", ["QSM"])


def test_subjects_shows_every_class_follows_the_filters_and_back_returns(page, show, rows):
    show([*rows, row("c/t2.nii", "T2w")])

    page.click("#views button", "Subjects")
    page.expect("tbody th button", ["b", "a", "c"])
    page.expect("tbody td", ["doubtful (2)", "–", "✓", "✓", "–", "✓"])
    page.click(".filter", "T2w")
    page.expect("#view h2", ["3 visits2 present"])
    page.click(".filter", "T2w")
    page.click(".filter", "review")
    page.expect("tbody th button", ["b"])
    page.driver.back()
    page.expect("tbody th button", ["b", "a", "c"])
    page.click(".cell", "doubtful")

    page.expect(".card .path", ["b/t1b.nii", "b/t1.nii"])


def test_a_finger_does_it_all_on_a_phone(page, show, rows):
    page.resize(PHONE)
    show([*rows, *(row(f"z/{n}.nii", "FDG-PET", grey=120 + n) for n in range(70))])

    page.tap("#next")
    page.find("#position", "61")
    page.find("#view h2", "Not screened")
    page.tap("#filters")
    page.run("document.getElementById('counts').scrollTop = 1000")
    page.find(".filter", "FDG-PET 70")
    page.tap(".filter", "T2w")
    page.tap("#views button", "Map")
    page.tap('.map path[data-label="T2w"]')
    page.find(".readout", "Picture 3 of 5")
    page.tap("#panes", drag=(0, -150))
    expect_grey(page, ".pane canvas", 44)
    page.tap("#viewer button", "Bad")

    page.find("#viewer .badge", "bad")
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]


def test_names_and_headers_stay_text_in_the_page_and_the_table(page, show, tmp_path):
    markup = '</script><!--<img src=x onerror="document.title=1">{{7*7}}'
    formula = '=HYPERLINK("x","a,b")'
    show([row(f"{markup}\udce9.nii", markup, subject=markup, reason=markup, description=formula)])

    page.expect(".card .reason", [markup])
    page.press("Right c Enter Esc")
    page.click("#views button", "Subjects")
    page.find("tbody th", markup)
    page.click("#views button", "Map")
    page.find(".map", markup)
    assert page.driver.title.startswith("scansift")
    (line,) = download(page, tmp_path / "c.csv")
    assert (line["label"], line["description"]) == (markup, f"'{formula}")


def test_a_flagged_slice_opens_large_beside_its_named_reference(page, show):
    class Screened(list):
        warnings = ("The reference x.nii is itself an outlier.",)

    def screened(name, score):
        verdict = {"score": score, "threshold": 2.0, "flagged": score and score > 2}
        pictures = {"picture": jpeg(200), "reference_picture": jpeg(150), "worst_slice": 7}
        return row(name, kind=ScreenResult, nearest_reference="a", id=name, **verdict, **pictures)

    show(Screened(map(screened, "abcde", [1.0, 2.5, 9.0, 1.5, None])))

    page.expect(".warning", list(Screened.warnings))
    page.expect("#headline", ["5 scans, 2 to look at"])
    assert len(page.seen("#scores rect.flagged")) == 2
    page.expect(f"{card('c')} figcaption", ["This scan", "A good scan"])
    page.press("n Enter")
    page.expect(".pane figcaption", ["c", "Reference a"])
    expect_grey(page, ".pane:first-child canvas", 200)
    expect_grey(page, ".pane:last-child canvas", 150)
    assert page.photograph(".pane canvas").width > 400
    page.press("g Esc")
    page.expect("#headline", ["5 scans, 1 to look at"])


def test_screening_and_export_each_have_counts_and_filters(page, show):
    def screened(name, score=None, **fields):
        verdict = {"score": score, "threshold": 2.0, "flagged": score and score > 2}
        return row(name, kind=ScreenResult, id=name, **verdict | fields)

    passed = [screened("a/calm", 0.2), screened("b/near", 1.9), screened("b/best", 0.5)]
    show([*passed, screened("c", 5.0), screened("d"), row("e"), screened("f", 1.0, good=False)])

    page.expect(
        "#screenings button", ["! flagged 1", "✓ passed 4", "? not judged 1", "– not screened 1"]
    )
    page.expect(
        "#export-states button",
        ["✓ will be exported 4", "! waiting 1", "– passed over 1", "✕ left out 1"],
    )
    page.click("#screenings button", "passed")
    page.click(".filter", "ok")
    page.expect(".card .path", ["b/near", "b/best", "a/calm"])
    page.expect(".needs", ["Its visit has a better T1w."])


@pytest.mark.parametrize(
    ("typed", "offered"), [("mprage", "T1w"), ("swan", "SWI"), ("cbf", "ASL"), ("fliar", "FLAIR")]
)
def test_the_picker_offers_a_known_class_before_a_new_one(page, show, rows, typed, offered):
    show(rows)

    page.press(f"n l {typed}")

    assert page.find("#choices li").text.split()[0] == offered
    page.find("#choices li:last-child", f"New class “{typed}”")
    page.press("Enter Enter Down")
    page.find("#choices [aria-selected=true]", offered)
    page.press("Enter")
    page.expect(f"{card('b/odd.nii')} .label", [offered])


def test_confirming_many_asks_first_and_n_then_goes_on_to_the_rest(page, show, rows):
    show([*rows, *(row(f"z/{n}.nii", "CT", "review", id=f"z{n}") for n in range(70))])
    page.press("/ z/ Enter y")
    page.find("#question", "Confirm the class of 70 scans? 70 CT. Not on this page: 10.")

    page.press("Enter")
    page.expect("#headline", ["76 scans, 3 to look at, 1 unreadable"])
    page.press("n")

    page.find(".card[aria-current]", "b/odd.nii")


def test_the_viewer_says_only_what_is_known_and_lists_the_keys(page, show):
    scan = Scan("a.dcm", (), "dicom", header={"ContrastBolusAgent": "Dotarem"})
    show([row("a.dcm", scan=scan, plane="axial"), row("b.png", grey=30)])

    page.press("Right Enter")
    page.find("#facts", "Agent Dotarem")
    page.find("#sides", "right, or front, is on the left")
    page.press("Right")
    page.find("#sides", "does not say which side")
    page.press("?")
    page.find("#help", "redo")


def test_many_warnings_take_one_line_until_they_are_opened(page, show, rows):
    class Screened(list):
        warnings = tuple(f"Reference {n} is odd." for n in range(6))

    page.resize(PHONE)
    show(Screened(rows))

    page.expect(".warning", ["6 warnings"])
    page.click("summary")
    page.find(".warning", "Reference 5")


def test_a_ct_localizer_is_not_all_white(runner, tmp_path):
    body = phantom((120, 120, 3))[..., 1:2].astype("f4")
    write_nifti(
        tmp_path / "scout.nii", np.where(body > 100, 250 + body, -1000 + 1100 * (body > 20))
    )
    [scout] = scan_with(runner, [tmp_path / "scout.nii"], Model.load(), thumbnails=True)

    grey = np.asarray(Image.open(io.BytesIO(scout.embedding.thumbnails[0])))

    assert np.mean(grey > 250) < 0.1 < np.mean(grey > 30)


def test_every_scan_keeps_a_picture_in_the_one_file(page, show, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PICTURE_BUDGET", 70_000)
    rows = [row(f"{number}.nii", grey=number) for number in range(129)]
    show([*rows, row("odd.nii", status="review", grey=200)])

    assert [file.name for file in (tmp_path / "out").iterdir()] == ["report.html"]
    eventually(lambda: len(page.seen(f"{card('odd.nii')} img")) == 3)
    page.press("/ 128.nii")
    page.expect(".card img", [""])
    expect_grey(page, ".card img", 130)


def test_a_report_of_nothing_opens(page, show):
    show([])

    page.expect("#view", ["Nothing matches."])


def test_a_real_run_shows_slices_upright_and_names_no_patient(page, show, runner, tmp_path):
    data = phantom() // 2
    data[14:24, 14:24] = 1000  # the right front of the head, as AXIAL stores it
    write_dicom_series(tmp_path / "in", data[::-1, ::-1], AXIAL @ np.diag([-1, -1, 1, 1]))
    show(scan_with(runner, [tmp_path / "in"], Model.load(), thumbnails=True))

    pixels = np.asarray(page.photograph(".card img:nth-child(2)").convert("L"))
    brightest = np.argwhere(pixels > 0.8 * pixels.max()).mean(axis=0)
    assert (brightest < 0.45 * np.array(pixels.shape)).all()
    text = (tmp_path / "out/report.html").read_text("utf-8")
    assert not [secret for secret in PATIENT.values() if secret in text]
