import csv
import io
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scansift.api.scanning import scan_with
from scansift.judge.model import Model
from scansift.outputs import report
from scansift.outputs.report import write_report
from scansift.outputs.table import write_table
from scansift.records import Embedding, Result, Status
from scansift.screening.result import ScreenResult
from scansift.tables.labels import read_corrections
from tests.browser import browser, download_corrections, page  # noqa: F401 (fixtures)
from tests.builders import AXIAL, PATIENT, phantom, write_dicom_series

# ruff: noqa: F811


def jpeg(grey):
    file = io.BytesIO()
    Image.new("L", (16, 16), grey).save(file, "JPEG")
    return file.getvalue()


def picture_of(image):
    """Read back the picture that an <img> holds."""
    return Image.open(io.BytesIO(b64decode(image.get_attribute("src").partition(",")[2])))


def grey_of(image):
    return picture_of(image).getpixel((8, 8))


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
    facts = {"label": label, "closest": label, "confidence": confidence, "embedding": embedding}
    return kind(path=path, status=Status(status), **facts | fields)


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        row("a/t1.nii", subject="a", description="MPRAGE", grey=20),
        row("a/t2.nii", "T2w", confidence=0.95, subject="a", grey=40),
        row("b/t1.nii", "T1w", "review", 0.7, subject="b", reason="It may be FLAIR.", grey=60),
        row("b/t1b.nii", "T1w", "review", 0.5, subject="b", grey=80),
        row("b/mask.nii", "unknown", "unknown", 0.1, closest="CT", subject="b", grey=100),
        Result(path="notes.bin", status=Status.SKIPPED, reason="No scan."),
        Result(path="cut.nii", status=Status.ERROR, reason="The file is cut short."),
    ]
    for each in rows:
        Path(each.path).parent.mkdir(exist_ok=True)
        Path(each.path).touch()
    return rows


@pytest.fixture
def show(page, tmp_path):
    return lambda rows: page.goto(write_report(rows, tmp_path / "out").as_uri())


def card(page, path):
    return page.get_by_role("article", name=path, exact=True)


def expect_paths(page, paths):
    expect(page.locator(".card .path")).to_have_text(paths.split())


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def test_the_first_screen_has_the_counts_and_the_worst_first(page, show, rows, tmp_path):
    show(rows)

    expect_paths(page, "cut.nii b/mask.nii b/t1b.nii b/t1.nii a/t1.nii a/t2.nii notes.bin")
    expect(page.locator("#headline")).to_have_text("6 scans, 4 to look at")
    expect(page.locator("#statuses b")).to_have_text(["1", "1", "2", "2", "1"])
    expect(page.locator("#classes button")).to_have_text(["T1w3", "T2w1", "unknown1"])
    expect(card(page, "b/t1.nii")).to_contain_text("It may be FLAIR.")
    expect(card(page, "b/t1.nii")).to_contain_text("70%")
    expect(card(page, "b/t1.nii").get_by_role("button", name="Bad")).to_be_in_viewport()
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["report.html"]


def test_a_scan_under_another_name_leads_the_reviews(page, show, rows):
    show([*rows[2:4], row("flair.nii", "T2w", "review", 0.99, header_label="FLAIR")])

    expect_paths(page, "flair.nii b/t1b.nii b/t1.nii")


def test_a_click_shows_all_of_that_scans_slices(page, show, rows):
    show(rows)
    expect(card(page, "a/t2.nii").locator("img")).to_have_count(3)

    card(page, "a/t2.nii").locator("img").first.click()

    slices = page.locator("#detail img")
    expect(slices).to_have_count(5)
    assert list(map(grey_of, slices.all())) == [40, 41, 42, 43, 44]
    expect(slices.first).to_have_js_property("naturalWidth", 16)


def test_filters_search_and_sort_combine(page, show, rows):
    show(rows)

    page.locator('[data-value="T1w"]').click()
    page.get_by_label("Sort").select_option("sure")
    expect_paths(page, "a/t1.nii b/t1.nii b/t1b.nii")
    page.locator('[data-value="review"]').click()
    expect_paths(page, "b/t1.nii b/t1b.nii")
    page.get_by_label("Search").fill("flair B/")
    expect_paths(page, "b/t1.nii")


def test_corrections_survive_a_reload_and_download_as_a_label_table(page, show, rows, tmp_path):
    show(rows)
    card(page, "a/t1.nii").get_by_title("Change the class").click()
    page.locator("#picker").get_by_role("button", name="FLAIR").click()
    card(page, "a/t2.nii").get_by_role("button", name="Bad").click()
    card(page, "b/mask.nii").click(position={"x": 50, "y": 150})
    press(page, "l Q S M Enter ArrowRight b u ArrowRight g")

    page.reload()
    (tmp_path / "Downloads").mkdir()
    table = download_corrections(page, tmp_path / "Downloads/corrections.csv")

    assert {each.path: (each.label, each.good) for each in read_corrections(table)} == {
        tmp_path / "a/t1.nii": ("FLAIR", None),
        tmp_path / "a/t2.nii": ("", False),
        tmp_path / "b/mask.nii": ("QSM", None),
        tmp_path / "b/t1.nii": ("T1w", True),
    }
    expect(page.locator("#classes button")).to_have_text(["T1w2", "T2w1", "FLAIR1", "QSM1"])


def test_an_opened_scan_is_reviewed_by_keyboard_alone(page, show, rows):
    show(rows)

    press(page, "ArrowRight ArrowRight Enter ArrowRight l t 2 Enter ArrowRight b Escape")

    expect(card(page, "b/t1b.nii").locator(".label")).to_have_text("T2w")
    expect(card(page, "b/t1.nii").get_by_role("button", name="Bad", pressed=True)).to_be_visible()


def test_all_that_a_filter_shows_is_labelled_at_once(page, show, rows):
    show(rows)
    page.locator('[data-value="review"]').click()

    page.get_by_role("button", name="Label all 2").click()
    press(page, "p d Enter")

    expect(page.locator("#classes button")).to_have_text(["T1w1", "T2w1", "PD2", "unknown1"])


def test_the_subject_table_shows_missing_and_doubled_scans_as_corrected(page, show, rows):
    show(rows)
    page.get_by_role("button", name="Subjects").click()
    expect(page.locator("tbody td")).to_have_text(["\u00d7 2", "missing", "✓", "✓"])

    page.get_by_role("button", name="\u00d7 2").click()
    expect_paths(page, "b/t1b.nii b/t1.nii")
    press(page, "ArrowRight l t 2 Enter ArrowRight g")
    page.get_by_role("button", name="b ✕").click()
    page.get_by_role("button", name="Subjects").click()

    expect(page.locator("tbody td")).to_have_text(["✓"] * 4)


def test_a_point_on_the_map_opens_its_scan(page, show, rows):
    show(rows)
    page.get_by_role("button", name="Map").click()
    expect(page.locator(".map path")).to_have_count(3)

    page.locator('.map path[data-label="T2w"]').click(force=True)

    expect(page.locator("#detail")).to_contain_text("a/t2.nii")


def test_names_and_headers_stay_text_in_the_page_and_the_table(page, show, tmp_path):
    markup = '</script><!--<img src=x onerror="document.title=1">{{7*7}}'
    formula = '=HYPERLINK("x","a,b")'
    odd = row(f"{markup}\udce9.nii", markup, subject=markup, reason=markup, description=formula)
    show([odd])

    expect(page.locator(".card .reason")).to_have_text(markup)
    press(page, "ArrowRight g Enter Escape")
    for view in ("Subjects", "Map"):
        page.get_by_role("button", name=view).click()
        expect(page.locator("#view")).to_contain_text(markup)
    assert page.locator('img[src="x"]').count() == 0
    assert page.title().startswith("scansift")
    with download_corrections(page, tmp_path / "c.csv").open(encoding="utf-8-sig") as file:
        (line,) = csv.DictReader(file)
    assert (line["label"], line["description"]) == (markup, f"'{formula}")


def test_screening_shows_its_scores_and_each_flagged_slice_beside_a_reference(page, show, tmp_path):
    def screened(name, score):
        verdict = {"score": score, "threshold": 2.0, "flagged": score and score > 2}
        pictures = {"picture": jpeg(200), "reference_picture": jpeg(150), "worst_slice": 7}
        return row(name, kind=ScreenResult, **verdict, **pictures)

    show(list(map(screened, "abcde", [1.0, 2.5, 9.0, 1.5, None])))

    expect_paths(page, "c b e d a")
    expect(page.locator("#statuses button")).to_contain_text(["flagged", "unjudged", "passed"])
    expect(page.locator("#scores")).to_contain_text("threshold 2")
    expect(page.locator("#scores rect.flagged")).to_have_count(2)
    expect(card(page, "c").locator("figcaption")).to_have_text(["Worst slice (7)", "Reference"])
    assert list(map(grey_of, card(page, "c").locator("img").all())) == [200, 150]
    press(page, "ArrowRight g")
    assert '"","yes"' in download_corrections(page, tmp_path / "c.csv").read_text()


def test_a_large_report_pages_and_keeps_its_pictures_beside_it(page, show, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MAX_INLINE_BYTES", 1000)
    folder = tmp_path / "out" / report.PICTURE_FOLDER
    show([row(f"{number}.nii", grey=number) for number in range(130)])

    expect(page.locator(".card")).to_have_count(60)
    page.get_by_label("Next page").click()
    assert grey_of(card(page, "100.nii").locator("img").first) == 100

    show([row("only.nii")])
    (pack,) = folder.iterdir()
    pack.unlink()
    page.reload()
    expect(card(page, "only.nii")).to_contain_text("Keep the folder")


def test_a_report_of_nothing_opens(page, show):
    show([])

    expect(page.locator("#view")).to_have_text("Nothing matches.")


def test_a_real_run_shows_slices_upright_and_names_no_patient(page, show, runner, tmp_path):
    data = phantom() // 2
    data[14:24, 14:24] = 1000  # the right front of the head, as AXIAL stores it
    write_dicom_series(tmp_path / "in", data[::-1, ::-1], AXIAL @ np.diag([-1, -1, 1, 1]))
    results = scan_with(runner, [tmp_path / "in"], Model.load(), thumbnails=True)
    write_table(results, tmp_path / "out")
    show(results)

    pixels = np.asarray(picture_of(page.locator(".card img").nth(1)))
    brightest = np.argwhere(pixels > 0.8 * pixels.max()).mean(axis=0)
    assert (brightest < 0.45 * np.array(pixels.shape)).all()
    for file in (tmp_path / "out").iterdir():
        assert not [secret for secret in PATIENT.values() if secret in file.read_text("utf-8")]
