"""The whole loop, by the commands that the tutorial gives and the clicks that it describes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import browser, download_corrections, page  # noqa: F401 (fixtures)
from tests.export.exports import fill_in, validator_errors

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def test_a_correction_is_taught_seen_again_and_exported(page, tmp_path):  # noqa: F811
    scan, teach, export, export_again = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.S)
    report, dataset = (tmp_path / "results/report.html").as_uri(), tmp_path / "dataset"

    def run(commands):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "timeout": 300}
        done = subprocess.run(["sh", "-ec", commands], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr

    def card(name):
        return page.get_by_role("article", name=name)

    def choose(name, label):
        card(name).get_by_title("Change the class").click()
        page.keyboard.type(f"{label}\n")

    run(scan)
    page.goto(report)
    choose("examples_overlay.dcm", "abdomen")
    choose("example4d.nii.gz", "BOLD")
    card("examples_jpeg2k.dcm").get_by_role("button", name="Bad").click()
    download_corrections(page, tmp_path / "corrections.csv")
    page.evaluate("localStorage.clear()")  # so that only the model can supply the new label

    run(teach)
    page.reload()
    expect(card("examples_overlay.dcm").locator(".label")).to_have_text("abdomen")
    expect(page.locator("#tally")).to_be_empty()

    run(export)
    assert not list(dataset.glob("sub-*/**/*_bold.nii.gz"))
    fill_in(dataset, {"TaskName": "rest", "RepetitionTime": "2"})
    run(export_again)

    (sidecar,) = dataset.glob("sub-*/func/*_task-rest_bold.json")
    assert json.loads(sidecar.read_text()) == {"TaskName": "rest", "RepetitionTime": 2}
    assert len(list(dataset.glob("sub-*/ses-*/other/*_abdomen.nii.gz"))) == 1
    assert validator_errors(dataset) == []
