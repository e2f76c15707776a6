import json
import shutil
from pathlib import Path

import pytest

from scansift.catalogue import Catalogue
from tests.builders import phantom, truncate, write_dicom_series, write_nifti, write_zip


@pytest.fixture
def old(study, released):
    """Run the released program on some scans, and return its rows."""
    for seed in range(1, 5):
        write_nifti(f"in/P0{seed}/t1.nii.gz", seed=seed)
    write_zip("in/site.zip", write_dicom_series("packed", seed=5)[0].parent)
    truncate(write_nifti("in/P01/cut.nii.gz"))

    def run(*arguments):
        done = released(*arguments, "-o", "r", "--json", "-j1")
        return {row["path"]: row for row in map(json.loads, done.stdout.splitlines())}

    return run


def test_released_results_open_whole_with_their_edits_and_corrections(study, old):
    rows = old("scan", "in")
    manifest = json.loads(Path("r/manifest.json").read_text())["rows"]
    for path in "in/P01/t1.nii.gz", "in/P03/t1.nii.gz":
        study.edit(path, label="PD")
    Path("corrections.csv").write_text(
        f"\ufeffpath,label,good,was,description\r\n{Path('in/P02/t1.nii.gz').absolute()},,no,T1w,\r\n"
    )
    for file in "in/P01/t1.nii.gz", "in/site.zip":
        Path(file).chmod(0o640)
    write_nifti("in/P03/t1.nii.gz", seed=9)
    shutil.move("in/P04", "away")

    opened = study.take("corrections.csv")

    assert list(opened) == list(rows)
    for path, row in rows.items():
        now = json.loads(json.dumps(opened[path].row()))
        same = row.keys() - {"subject", "session", *(["label", "status"] * now["reviewed"])}
        assert {name: now[name] for name in same} == {name: row[name] for name in same}
    subjects = {each["path"]: each["subject"] for each in manifest if each["subject"]}
    assert {path: opened[path].subject for path in subjects} == subjects
    with Catalogue.open("r") as catalogue:
        assert all(row.embedding.thumbnails for row in catalogue.rows("id > ''", pictures=True))
    assert [path for path, row in opened.items() if row.id and not row.scan] == [
        "in/P03/t1.nii.gz",
        "in/P04/t1.nii.gz",
    ]

    shutil.move("away", "in/P04")
    assert study.rows()["in/P04/t1.nii.gz"].scan
    Path("in").rename("moved")
    later = {
        path: (row.reviewed, row.good) for path, row in study.scan("moved").items() if row.scan
    }
    assert later["moved/P01/t1.nii.gz"] == (True, None)
    assert later["moved/P02/t1.nii.gz"] == (False, False)
    assert later["moved/P03/t1.nii.gz"] == (False, None)


def test_a_released_flag_outlasts_a_rescan(study, old):
    for seed in range(10, 22):
        write_nifti(f"good/{seed}.nii", seed=seed)
    write_nifti("in/P05/blank.nii", phantom() * 0)
    rows = old("screen", "in", "--reference", "good")
    assert rows["in/P05/blank.nii"]["flagged"]

    for now in study.rows(), study.scan("in"):
        for path, row in rows.items():
            if row["label"]:
                assert (now[path].flagged, now[path].score) == (row["flagged"], row["score"])
