"""One trial's weeks through the command line, compared with the files in `expected/`.

    SCANSIFT_UPDATE_SNAPSHOTS=1 pytest tests/snapshots

rewrites them; read the difference before committing it. Classes and quality come from decisions,
and no column holds a guess of the network, so another network should change few lines.
"""

import csv
import hashlib
import os
import shutil
from pathlib import Path

import nibabel
import pytest

from tests.builders import phantom, truncate, write_dicom_series, write_nifti, write_zip
from tests.releases.fixtures import edit_results, stored_rows, write_table
from tests.services import json_rows

EXPECTED = Path(__file__).with_name("expected")
PATTERN = "{site}/{subject}/{session}"
REQUIRE = ("--require", "T1w,FLAIR")
ROW = ("path", "id", "site", "subject", "session", "files", "decided", "good", "duplicate_of")
VISIT = ("site", "subject", "session", "label", "state", "path")
LISTED = ("site", "subject", "session", "label", "id", "destination")
FILED = ("path", "action", "destination")


def head(seed):
    return phantom((32, 36, 12), seed)


def write_series(folder, seed, patient, visit, name):
    tags = {"PatientID": f"MRN{patient}", "PatientName": f"Made^Up{patient}"}
    tags |= {"StudyInstanceUID": f"1.2.{patient}.{visit}", "StudyDate": f"20200{visit}01"}
    write_dicom_series(folder, head(seed), SeriesDescription=name, SeriesNumber=seed, **tags)


def table(rows, columns):
    """Lay out some columns of the rows, sorted, with `-` for null."""
    lines = [columns, *sorted([_cell(row, name) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _cell(row, name):
    value = (row["label"] if row["reviewed"] else None) if name == "decided" else row[name]
    return "-" if value in (None, "") else str(value)[: 8 if name == "id" else None]


def tree(folder):
    """List the files that a recipient sees, each image with its shape and a digest of voxels."""
    rows = []
    for file in Path(folder).rglob("*"):
        path = file.relative_to(folder)
        is_record = path.parts[0] in ("code", "withdrawn") or path.parts[0].startswith(".")
        if file.is_file() and not is_record:
            rows.append({"file": path.as_posix(), "shape": None, "voxels": None})
            if file.name.endswith(".nii.gz"):
                voxels = nibabel.as_closest_canonical(nibabel.load(file)).get_fdata()
                digest = hashlib.sha256(voxels.astype("<f4").tobytes()).hexdigest()[:8]
                rows[-1] |= {"shape": "x".join(map(str, voxels.shape)), "voxels": digest}
    return table(rows, ("file", "shape", "voxels"))


class Story:
    """Runs commands in the working folder, and writes down what they gave."""

    def __init__(self, cli):
        self.cli = cli
        self.text = ""

    def run(self, *arguments, show=None):
        """Note the exit code and, with `show`, those columns of the printed rows."""
        done = self.cli(*arguments, *["--json"] * bool(show))
        assert "Traceback" not in done.stderr, done.stderr
        self.text += f"$ scansift {' '.join(arguments)}\nexit code {done.returncode}\n"
        self.text += table(json_rows(done.stdout), show) + "\n" if show else "\n"

    def note(self, title, text):
        self.text += f"# {title}\n{text}\n"

    def decide(self, name, *lines):
        self.run("review", "r", "--labels", str(write_table(name, "path,label,good", *lines)))

    def show_results(self):
        self.note("r/results.jsonl", table(stored_rows().values(), ROW))

    def export(self):
        self.run("export", "r", "-o", "handover", *REQUIRE)
        self.note("handover", tree("handover"))
        lines = Path("handover/export.csv").read_text(encoding="utf-8-sig").splitlines()
        rows = (row for row in csv.DictReader(lines) if row["destination"])
        self.note("handover/export.csv", table(rows, LISTED))
        self.run("bids", "r", "-o", "dataset", show=FILED)
        self.note("dataset", tree("dataset"))


def first_delivery(story):
    """A folder of NIfTI and DICOM, with a copy and a broken file."""
    write_nifti("in/leeds/P01/baseline/t1.nii.gz", head(1))
    write_nifti("in/leeds/P01/baseline/flair.nii.gz", head(2))
    shutil.copy("in/leeds/P01/baseline/t1.nii.gz", "in/leeds/P01/baseline/t1_again.nii.gz")
    write_series("in/leeds/P02/baseline/t1", 3, 2, 1, "t1")
    write_series("in/leeds/P02/baseline/flair", 4, 2, 1, "flair")
    truncate(write_nifti("in/leeds/P02/baseline/cut.nii.gz", head(5)))
    story.run("scan", "in", "-o", "r", "--pattern", PATTERN, show=("path", "shape", "files"))
    story.decide(
        "week1.csv",
        "in/leeds/P01/baseline/t1.nii.gz,T1w,yes",
        "in/leeds/P01/baseline/flair.nii.gz,FLAIR,yes",
        "in/leeds/P02/baseline/t1,T1w,yes",
        "in/leeds/P02/baseline/flair,FLAIR,yes",
    )
    story.show_results()
    story.run("check", "r", *REQUIRE, show=VISIT)
    story.export()


def second_delivery(story):
    """A zip from another site and a later visit, screened against given references."""
    write_series("packed/t1", 6, 3, 1, "t1")
    write_series("packed/flair", 7, 3, 1, "flair")
    Path("in/york/P03/baseline").mkdir(parents=True)
    write_zip("in/york/P03/baseline/visit.zip", "packed")
    blank = head(8)
    blank[:, :, 6] = 0
    write_nifti("in/leeds/P01/month3/t1.nii.gz", blank)
    write_nifti("in/leeds/P01/month3/flair.nii.gz", head(9))
    for seed in range(12):
        write_nifti(f"good/{seed:02}.nii", head(100 + seed))
    story.run("scan", "in", "-o", "r")
    story.run("screen", "in", "-r", "good", "-o", "r", show=("path", "flagged", "fault"))
    story.decide(
        "week2.csv",
        "in/york/P03/baseline/visit.zip/t1,T1w,yes",
        "in/york/P03/baseline/visit.zip/flair,FLAIR,yes",
        "in/leeds/P01/month3/t1.nii.gz,T1w,",
        "in/leeds/P01/month3/flair.nii.gz,FLAIR,yes",
    )
    story.show_results()
    story.run("check", "r", *REQUIRE, show=VISIT)
    story.export()


def edits(story):
    """In `results.csv`, one exported scan is marked bad and another gets a new class."""
    edit_results("in/leeds/P02/baseline/flair/IM0001.dcm", good="no")
    edit_results("in/york/P03/baseline/visit.zip/flair/IM0001.dcm", label="T2w")
    story.run("review", "r", "--labels", "r/results.csv")
    story.show_results()
    story.run("check", "r", *REQUIRE, show=VISIT)
    story.export()


def replaced_file(story):
    """The site sends the flagged scan again, under the same name. It inherits no decision."""
    write_nifti("in/leeds/P01/month3/t1.nii.gz", head(10))
    story.run("scan", "in", "-o", "r")
    story.show_results()
    new = stored_rows()["in/leeds/P01/month3/t1.nii.gz"]
    write_table("week4.csv", "path,id,label,good", f"{new['path']},{new['id']},T1w,yes")
    story.run("review", "r", "--labels", "week4.csv")
    story.run("check", "r", *REQUIRE, show=VISIT)
    story.export()


def moved_folder(story):
    """The broken file is sent whole, and all scans move. Decisions and names follow them."""
    write_nifti("in/leeds/P02/baseline/cut.nii.gz", head(5))
    story.run("scan", "in", "-o", "r")
    story.decide("week5.csv", "in/leeds/P02/baseline/cut.nii.gz,FLAIR,yes")
    Path("in").rename("archive")
    story.run("scan", "archive", "-o", "r")
    story.show_results()
    story.run("check", "r", *REQUIRE, show=VISIT)
    story.export()


WEEKS = (first_delivery, second_delivery, edits, replaced_file, moved_folder)


@pytest.fixture(scope="module")
def told(cli, tmp_path_factory):
    """What each week gave. They run once, in order, in one folder."""
    texts = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("trial"))
        for week in WEEKS:
            week(story := Story(cli))
            texts[week] = story.text.rstrip() + "\n"
    return texts


@pytest.mark.parametrize("week", WEEKS)
def test_a_week_gives_what_it_gave(week, told):
    file = EXPECTED / f"{WEEKS.index(week) + 1}-{week.__name__.replace('_', '-')}.txt"
    if os.environ.get("SCANSIFT_UPDATE_SNAPSHOTS"):
        file.write_text(told[week])

    assert told[week] == file.read_text()
