import csv

import pytest

from tests.browser import PHONE, browser, page  # noqa: F401 (fixtures)
from tests.builders import write_dicom_series, write_nifti
from tests.services import eventually, running

# ruff: noqa: F811

TOKEN = "s3cret"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ("--token", TOKEN, "--jobs", 1, "--max-upload-mb", 1)
    with running(tmp_path_factory.mktemp("serve"), "serve", *options) as service:
        yield service


@pytest.fixture
def drop_page(page, server):
    page.open(server.url)
    page.find("#token").send_keys(TOKEN)
    return page


def choose(page, field, *paths):
    page.driver.switch_to.default_content()
    page.driver.find_element("id", field).send_keys("\n".join(map(str, paths)))


def expect_report(page, *paths, replacing=None):
    """Enter the report's frame and return it. `replacing` is an earlier one, which goes first."""
    page.driver.switch_to.default_content()
    eventually(lambda: replacing not in page.driver.find_elements("id", "report"))
    page.driver.switch_to.frame(frame := page.find("#report"))
    for path in paths:
        page.find(".card .path", path)
    page.find(".card img")
    assert len(page.seen(".card .path")) == len(paths)
    return frame


def test_the_token_is_asked_for_plainly_and_enter_sends_again(page, server, tmp_path):
    page.resize(PHONE)
    page.open(server.url)

    choose(page, "files", write_nifti(tmp_path / "<b>head.nii.gz"))
    page.find("#status", "This server needs a token.")
    page.press("wrong Enter")
    page.find("#status", "That is not the token.")
    page.press(f"{TOKEN} Enter")

    expect_report(page, "<b>head.nii.gz")


def test_sending_a_token_with_no_file_says_what_comes_next(drop_page):
    drop_page.press("Enter")

    drop_page.find("#status", "Now drop some scans here")


def test_a_second_upload_is_seen_like_the_first(drop_page, tmp_path):
    frame = None
    for seed, name in enumerate(("first.nii.gz", "second.nii.gz")):
        choose(drop_page, "files", write_nifti(tmp_path / name, seed=seed))
        frame = expect_report(drop_page, name, replacing=frame)


def test_corrections_name_files_as_they_were_sent_and_can_be_cleared(drop_page, tmp_path):
    choose(drop_page, "files", write_nifti(tmp_path / "head.nii.gz"))
    expect_report(drop_page, "head.nii.gz")

    drop_page.click(".card button", "Bad")
    drop_page.find(".badge", "bad")
    drop_page.click("#download")
    with drop_page.downloaded(tmp_path / "c.csv").open(encoding="utf-8-sig") as file:
        assert [(e["path"], e["good"]) for e in csv.DictReader(file)] == [("head.nii.gz", "no")]
    drop_page.click("#forget")
    drop_page.expect(".badge.bad", [])


def test_a_folder_is_dropped_and_then_another_on_its_report(drop_page, tmp_path):
    write_dicom_series(tmp_path / "week1/P1/t1")
    write_nifti(tmp_path / "week2/P2/a.nii.gz", seed=1)
    write_nifti(tmp_path / "week2/P3/a.nii.gz", seed=2)

    drop_page.drop(tmp_path / "week1")
    first = expect_report(drop_page, "week1/P1/t1/IM0001.dcm")
    drop_page.drop(tmp_path / "week2")

    expect_report(drop_page, "week2/P2/a.nii.gz", "week2/P3/a.nii.gz", replacing=first)


def test_a_folder_can_be_chosen(drop_page, tmp_path):
    if drop_page.driver.name == "firefox":
        pytest.skip("its driver cannot choose a folder")
    write_nifti(tmp_path / "week1/P1/a.nii.gz")

    choose(drop_page, "folder", tmp_path / "week1")

    expect_report(drop_page, "week1/P1/a.nii.gz")


def test_a_slow_upload_shows_its_progress(drop_page, tmp_path):
    if drop_page.driver.name == "firefox":
        pytest.skip("its driver cannot slow the network")
    drop_page.driver.set_network_conditions(latency=0, throughput=40_000)

    choose(drop_page, "files", write_nifti(tmp_path / "head.nii"))

    drop_page.find("#status", "% of 0.1 MB")
    assert drop_page.seen("#progress")
    drop_page.driver.delete_network_conditions()
    expect_report(drop_page, "head.nii")


def test_too_large_an_upload_is_refused_before_it_is_sent(drop_page, tmp_path):
    (tmp_path / "big.nii").write_bytes(bytes(3 * 2**20))

    choose(drop_page, "files", tmp_path / "big.nii")

    drop_page.find("#status", "That is 3 MB, and this server takes 1 MB.")
