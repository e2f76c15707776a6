"""A receiver carries on in the folder that an earlier release left."""

import csv
from pathlib import Path

import pytest
from pydicom import dcmread

from tests.releases.fixtures import VERSIONS, picked, unpack
from tests.services import eventually, judged, running, send


def files_in_table():
    table = Path("in/results.csv")
    lines = table.read_text(encoding="utf-8-sig").splitlines() if table.exists() else []
    return [row["files"] for row in csv.DictReader(lines)]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_spool_opens_whole_and_its_waiting_series_is_finished(version, folder):
    (old,) = unpack(version, "spool", folder)["listen"]
    waiting = [*map(dcmread, sorted(folder.glob("sent/waiting/*")))]
    lines = Path("in/results.jsonl").read_text()
    files = {file: file.read_bytes() for file in folder.glob("in/spool/*/*.dcm")}
    assert len(files) == 12 + 7

    with running(folder, "listen", "-o", "in", "--jobs", 1, "--quiet-seconds", 0.3) as receiver:
        send(receiver, waiting[6:])
        rows = judged(folder / "in")
        assert [row["files"] for row in rows] == [12, 12]
        eventually(lambda: files_in_table() == ["12", "12"])

    assert picked(rows, "label")[old["path"]] == {"label": old["label"]}
    assert {file: file.read_bytes() for file in files} == files
    before, found, added = Path("in/results.jsonl").read_text().partition(lines)
    assert (before, found) == ("", lines)
    assert Path(old["path"]).parent.name not in added
