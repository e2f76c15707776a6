"""A made-up trial with planted faults: `check` lists those, and nothing else."""

import csv
import json
import shutil
from itertools import count, product
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from scansift.api.checking import check, draft_protocol
from scansift.catalogue import ScanOptions, record
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.results_folder import open_results
from tests.builders import AXIAL, phantom, truncate, write_nifti, write_zip

PEOPLE = ("leeds/001", "leeds/002", "york/001", "york/003")
PROTOCOL = """version = 1
require = ["t1", "FLAIR"]
visits = ["baseline", "month6"]

[limits.FLAIR]
max_voxel_mm = 5
"""
PLANTED = {
    ("leeds", "001", "month6", "FLAIR", "missing"),
    ("leeds", "002", "baseline", "T1w", "bad"),
    ("leeds", "002", "month6", "FLAIR", "off-protocol"),
    ("york", "001", "baseline", "FLAIR", "doubtful"),
    ("york", "003", "month6", "T1w", "missing"),
    ("york", "003", "month6", "FLAIR", "missing"),
}
SEEDS = count()


def write(path, thickness=1):
    write_nifti(path, phantom((24, 24, 8), next(SEEDS)), AXIAL @ np.diag([1, 1, thickness, 1]))


def deliver(runner, results, path, *, bad=(), pattern=None):
    """Phantoms have no class, so a person gives each the one in its name."""
    with open_results(results, "create") as catalogue:
        record(
            runner, catalogue, [path], Model.load(), ScanOptions(pattern=pattern, thumbnails=False)
        )
        rows = [row for row in catalogue.rows() if row.status != "error"]
        catalogue.decide(
            labels={row.number: Path(row.path).name.split(".")[0].split("_")[0] for row in rows},
            good={row.number: False for row in rows if row.path.endswith(bad)},
        )


@pytest.fixture(scope="module")
def week1(runner, tmp_path_factory):
    top = tmp_path_factory.mktemp("trial")
    trial = top / "in"
    for person, visit, label in product(PEOPLE, ("baseline", "month6"), ("T1w", "FLAIR")):
        write(trial / person / visit / f"{label}.nii.gz")
    (trial / "leeds/001/month6/FLAIR.nii.gz").unlink()
    shutil.rmtree(trial / "york/003/month6")
    write(trial / "leeds/002/month6/FLAIR.nii.gz", thickness=1.5)
    truncate(trial / "york/001/baseline/FLAIR.nii.gz")
    write(trial / "york/001/month6/T1w_repeat.nii.gz")  # of one that is bad
    write(trial / "york/003/baseline/T1w_again.nii.gz")
    shutil.copy(
        trial / "leeds/001/baseline/T1w.nii.gz", trial / "leeds/001/baseline/T1w_copy.nii.gz"
    )
    (top / "protocol.toml").write_text(PROTOCOL)
    bad = ("leeds/002/baseline/T1w.nii.gz", "york/001/month6/T1w.nii.gz")
    deliver(runner, top / "r", trial, bad=bad, pattern="{site}/{subject}/{session}")
    return top


def queries(rows):
    names = ("site", "subject", "session", "label", "state")
    return {tuple(row[name] for name in names) for row in rows if row["state"] != "present"}


def test_the_planted_faults_are_listed_in_every_format(cli, week1):
    done = cli("check", "r", "--protocol", "protocol.toml", "--json", "-o", "all.csv", cwd=week1)
    check(week1 / "r", protocol=week1 / "protocol.toml", site="York", out=week1 / "york.xlsx")

    rows = list(map(json.loads, done.stdout.splitlines()))
    assert (done.returncode, len(rows), queries(rows)) == (1, 16, PLANTED)
    assert rows[10]["path"].endswith("york/001/month6/T1w_repeat.nii.gz")
    with (week1 / "all.csv").open() as table:
        assert list(csv.DictReader(table)) == [{k: v or "" for k, v in r.items()} for r in rows]
    header, *lines = openpyxl.load_workbook(week1 / "york.xlsx").active.values
    sent = [dict(zip(header, line, strict=True)) for line in lines]
    assert queries(sent) == {each for each in PLANTED if each[0] == "york"}
    assert sent[0]["reason"] == (
        "001, visit baseline: A file that may be the FLAIR cannot be read. Please send it again."
    )


def test_a_draft_finds_the_same_faults_and_never_replaces_a_file(week1):
    draft_protocol(week1 / "r", week1 / "draft.toml")

    assert (
        queries(row.row() for row in check(week1 / "r", protocol=week1 / "draft.toml")) == PLANTED
    )
    with pytest.raises(ScansiftError, match="would be lost"):
        draft_protocol(week1 / "r", week1 / "protocol.toml")


def test_a_late_delivery_closes_its_queries_and_a_misfiled_copy_opens_two(runner, week1, tmp_path):
    results = shutil.copytree(week1 / "r", tmp_path / "r")
    for late in ("leeds/001/month6/FLAIR", "leeds/002/baseline/T1w", "york/003/month6/FLAIR"):
        write(tmp_path / f"late/{late}.nii.gz")
    shutil.copy(week1 / "in/leeds/002/month6/T1w.nii.gz", tmp_path / "late/york/003/month6")
    write_zip(tmp_path / "week2.zip", tmp_path / "late")

    deliver(runner, results, tmp_path / "week2.zip")

    assert queries(row.row() for row in check(results, require="T1w,FLAIR")) == {
        ("leeds", "002", "month6", "T1w", "doubtful"),
        ("york", "003", "month6", "T1w", "doubtful"),
        ("york", "001", "baseline", "FLAIR", "doubtful"),
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"require": "T1w", "protocol": "protocol.toml"}, "Give either"),
        ({"require": " , "}, "No class"),
        ({"require": "T1w", "site": "hull"}, "The sites are: leeds, york"),
        ({"require": "T1w", "out": "queries.pdf"}, ".csv, .xlsx or .html"),
        ({"require": "T1w", "out": "mine.csv"}, "would be lost"),
    ],
)
def test_a_wrong_call_says_why(week1, monkeypatch, options, cause):
    monkeypatch.chdir(week1)
    Path("mine.csv").write_text("site,subject\nleeds,001\n")

    with pytest.raises(ScansiftError, match=cause):
        check("r", **options)
