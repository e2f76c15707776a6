"""Let each release write what its users have stored, from made-up scans, and keep it in `stored/`.

    python -m tests.releases.make_fixtures [VERSION[/NAME] ...]

Run it only to add a fixture or a release: those that are committed stand for users' files, and
are never made again to mend a test. It needs the git history, the `dev` extra, `loky` (which
0.1.0 imports), and Chromium with its driver (to download corrections from the reports).

Each fixture is an archive of a working folder, with a JSON file of what the release printed.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import dcmread, uid

from tests import browser, services
from tests.builders import (
    phantom,
    truncate,
    write_dicom_series,
    write_mosaic,
    write_nifti,
    write_zip,
)
from tests.releases import weights
from tests.releases.fixtures import (
    EDITED,
    HOME,
    KEY,
    STORED,
    answer_sheet,
    edit_results,
    write_table,
)

COMMITS = {"0.1.0": "077199e", "0.2.0": "45c8aa4"}
SHAPE = (32, 36, 12)
LISTEN = ("listen", "-o", "in", "--jobs", 1, "--quiet-seconds")


@dataclass
class Release:
    """The program of one release, run in the working folder."""

    version: str
    environment: dict[str, str]

    def run(self, *arguments, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "scansift", *map(str, arguments)],
            env=os.environ | self.environment | (env or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 1), done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def rows(self, *arguments, env=None):
        return services.json_rows(self.run(*arguments, "--json", env=env))

    def decide(self, table, *rows):
        self.run("review", "r", "--labels", write_table(table, "path,label,good", *rows))

    @contextmanager
    def serving(self, *arguments):
        with services.running(HOME, *arguments, env=self.environment) as service:
            yield service
        (HOME / "log").unlink()
        shutil.rmtree(HOME / "tmp")


def head(seed, shape=SHAPE):
    return phantom(shape, seed) // 16 * 16  # Fewer levels of noise pack better.


def striped(seed):
    return head(seed) * (np.arange(SHAPE[1]) // 3 % 2).astype(np.int16)[:, None]


def with_blank_slice(data):
    data[:, :, data.shape[2] // 2] = 0
    return data


def write_small(path, seed, shape=(12, 14, 6), *, step=1, **sidecar):
    path = write_nifti(path, phantom(shape, seed), pixdim=[1, 3, 3, 5, step, 1, 1, 1])
    if sidecar:
        path.with_name(path.name.partition(".")[0] + ".json").write_text(json.dumps(sidecar))
    return path


def write_series(folder, seed, patient, **tags):
    study = uid.generate_uid(entropy_srcs=[patient, str(seed)])
    person = {"PatientID": patient, "PatientName": f"Made^Up{patient}", "StudyInstanceUID": study}
    return write_dicom_series(folder, head(seed), SeriesDescription="t1", **person | tags)


def write_references():
    for seed in range(10):
        write_nifti(f"good/{seed:02}.nii", head(100 + seed))


def model(release):
    """A model that was taught one new class."""
    stripes = (np.arange(64) // 3 % 2).astype(np.int16)[:, None]
    for seed in range(3):
        data = head(seed, (60, 64, 16))
        write_nifti(f"in/stripes/{seed}.nii", data * stripes)
        write_nifti(f"in/shells/{seed}.nii", data)
    release.run("teach", "stripes", "in/stripes/0.nii", "-o", "taught.scansift")
    return {"scan": release.rows("scan", "in", "--model", "taught.scansift")}


def profile(release):
    """Saved references, and scans to screen against them."""
    write_references()
    noise = np.random.default_rng(0).integers(0, 400, SHAPE, np.int16)
    write_nifti("new/blank.nii", with_blank_slice(head(50)))
    write_nifti("new/fine.nii", head(51))
    write_nifti("new/noisy.nii", head(52) + noise)
    rows = release.rows("screen", "new", "-r", "good", "--save", "trial.profile")
    shutil.rmtree("good")
    return {"screen": rows}


def key(release):
    """The file that pseudonyms are made with, where no key is set in the environment."""
    write_series("in/series", 1, "MRN0001")
    own = {"SCANSIFT_PSEUDONYM_KEY": "", "XDG_CONFIG_HOME": str(HOME / "config")}
    return {"scan": release.rows("scan", "in", env=own)}


def spool(release):
    """A receiver's folder with one judged series, and one that was cut off by a kill."""
    whole = write_series("sent/whole", 1, "MRN0001")
    waiting = write_series("sent/waiting", 2, "MRN0002")
    with release.serving(*LISTEN, 0.3) as receiver:
        services.send(receiver, [*map(dcmread, whole)])
        services.judged(HOME / "in")
    with release.serving(*LISTEN, 3600) as receiver:
        services.send(receiver, [*map(dcmread, waiting[:7])])
        receiver.process.kill()
    return {"listen": services.json_rows(Path("in/results.jsonl").read_text())}


LABELS = {
    "in/leeds/P01/baseline/t1.nii.gz": "T1w",
    "in/leeds/P01/baseline/flair.nii.gz": "FLAIR",
    "in/leeds/P01/month3/t1": "T1w",
    "in/leeds/P02/baseline/t1.nii.gz": "T1w",
    "in/leeds/P02/baseline/bold.nii.gz": "BOLD",
    "in/leeds/P02/baseline/dwi.nii.gz": "DWI",
    "in/leeds/P03/baseline/t1.nii.gz": "T1w",
    "in/york/P05/baseline/visit.zip": "T1w",
}


def write_study():
    write_references()
    names = ("P01/baseline/t1", "P01/baseline/flair", "P02/baseline/t1", "P03/baseline/t1")
    names += ("P02/baseline/edited", "P03/baseline/corrected", "P04/baseline/t1")
    for seed, name in enumerate(names):
        write_nifti(f"in/leeds/{name}.nii.gz", head(seed))
    write_series("in/leeds/P01/month3/t1", 10, "MRN0001")
    write_series("packed/t1", 11, "MRN0005")
    Path("in/york/P05/baseline").mkdir(parents=True)
    write_zip("in/york/P05/baseline/visit.zip", "packed")
    shutil.rmtree("packed")
    shutil.copy("in/leeds/P02/baseline/t1.nii.gz", "in/leeds/P02/baseline/t1_again.nii.gz")
    write_small("in/leeds/P02/baseline/bold.nii.gz", 12, (12, 14, 6, 3), step=2)
    write_small("in/leeds/P02/baseline/dwi.nii.gz", 13, (12, 14, 6, 2))
    write_nifti("in/leeds/P03/baseline/blank.nii.gz", with_blank_slice(head(14)))
    write_nifti("in/leeds/P01/baseline/stripes.nii.gz", striped(15))
    write_nifti("in/leeds/P03/baseline/stripes.nii.gz", striped(16))
    truncate(write_nifti("in/leeds/P03/baseline/cut.nii.gz", head(17)))


@contextmanager
def report_page():
    """Open the report, and save its corrections when the block ends."""
    with TemporaryDirectory() as downloads, browser.launched("chromium", Path(downloads)) as page:
        page.open(HOME / "r/report.html")
        yield page
        page.click("#download")
        page.downloaded(HOME / "corrections.csv")


def first_study(release):
    """A screened study with a data set, corrections and an edit, none of them in the results."""
    write_study()
    printed = {"rows": release.rows("screen", "in", "-r", "good", "-o", "r")}
    table = write_table(
        "labels.csv", "path,label,good", *(f"{p},{c},yes" for p, c in LABELS.items())
    )
    release.run("bids", "r", "-o", "dataset", "--labels", table)
    answer_sheet(Path("dataset"), TaskName="motor")
    printed["bids"] = release.rows("bids", "r", "-o", "dataset", "--labels", table)
    marks = {"corrected": {"label": "T2w"}, "stripes": {"good": False}}
    with report_page() as page:
        for name, mark in marks.items():
            item = f"scansift:1:{HOME}/in/leeds/P03/baseline/{name}.nii.gz"
            page.run("localStorage.setItem(arguments[0], arguments[1])", item, json.dumps(mark))
        page.driver.refresh()
    edit_results(EDITED, label="PD")
    return printed


def second_study(release):
    """A study after some weeks of decisions, a lesson, screening, checks and exports."""
    write_study()
    release.run("scan", "in", "-o", "r", "--pattern", "{site}/{subject}/{session}")
    release.decide(
        "labels.csv",
        *(f"{path},{label},yes" for path, label in LABELS.items()),
        "in/leeds/P01/baseline/stripes.nii.gz,stripes,",
        "in/leeds/P04/baseline/t1.nii.gz,T2w,no",
    )
    release.decide("copies.csv", "in/leeds/P02/baseline/t1_again.nii.gz,,no")
    teach_in_review(release)
    Path("in/leeds/P04").rename("away")
    release.run("scan", "in", "-o", "r")
    release.run("screen", "in", "-r", "good", "-o", "r")
    release.run("export", "r", "-o", "handover", "--require", "T1w")

    names = [f"in/leeds/P0{n},00{n}" for n in (1, 2, 3)] + ["in/york/P05,005"]
    table = write_table("subjects.csv", "source,subject", *names)
    release.run("bids", "r", "-o", "dataset", "--subjects", table)
    answer_sheet(Path("dataset"), TaskName="motor")
    release.decide("rejected.csv", "in/leeds/P03/baseline/t1.nii.gz,,no")
    release.run("check", "r", "--draft", "drafted.toml")
    Path("protocol.toml").write_text(PROTOCOL)
    printed = {
        "bids": release.rows("bids", "r", "-o", "dataset"),
        "export": release.rows("export", "r", "-o", "handover", "--require", "T1w"),
        "check drafted": release.rows("check", "r", "--protocol", "drafted.toml"),
        "check": release.rows("check", "r", "--protocol", "protocol.toml"),
        "rows": services.json_rows(Path("r/results.jsonl").read_text()),
    }
    folder = HOME / "in/leeds/P03/baseline"
    marks = f"{folder}/corrected.nii.gz,T2w,", f"{folder}/stripes.nii.gz,,no"
    table = write_table(HOME / "marks.csv", "path,label,good", *marks)
    with report_page() as page:
        page.driver.find_element("id", "table").send_keys(str(table))
        page.find("body", "2 changes")
    table.unlink()
    edit_results(EDITED, label="PD")
    return printed


PROTOCOL = """\
version = 1
require = ["T1w"]
visits = ["baseline", "month3"]
ongoing = true

[require_at]
baseline = ["T1w", "FLAIR"]

[limits.FLAIR]
max_voxel_mm = 4.0
planes = ["axial"]
"""


def teach_in_review(release):
    with release.serving("review", "r", "--no-browser") as server:
        address = re.search(r"http://\S+", server.log)[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{address}teach", data=b"").close()


def unscreened(release):
    """Results of a plain scan."""
    for seed in range(1, 5):
        write_nifti(f"in/P0{seed}/t1.nii.gz", head(seed))
    write_zip("in/site.zip", write_dicom_series("packed", head(5))[0].parent)
    shutil.rmtree("packed")
    truncate(write_nifti("in/P01/cut.nii.gz", head(0)))
    return {"rows": release.rows("scan", "in", "-o", "r")}


def file_as(release, *labels):
    table = write_table("labels.csv", "path,label", *labels)
    release.run("scan", "in", "-o", "old")
    rows = release.rows("bids", "old", "-o", "dataset", "--labels", table)
    shutil.rmtree("old")
    return {"bids": rows}


def filed(release):
    """A data set of several classes, with a held scan."""
    write_dicom_series("in/p2", head(1), SeriesDescription="t1")
    write_small("in/p1/t2.nii", 2)
    write_nifti("in/p1/flair.nii", with_blank_slice(head(3)))
    write_small("in/p1/dwi.nii", 4, (9, 9, 9, 2)).with_suffix(".bval").write_text("0 1000")
    Path("in/p1/dwi.bvec").write_text("0 1\n0 0\n0 0\n")
    write_small("in/p1/bold.nii", 5, (9, 9, 9, 3), step=2)
    write_small("in/p1/rest.nii", 6, (9, 9, 9, 3), SeriesDescription="rest", RepetitionTime="2.5")
    names = {"t2": "T2w", "flair": "FLAIR", "dwi": "DWI", "bold": "BOLD", "rest": "BOLD"}
    return file_as(release, "in/p2,T1w", *(f"in/p1/{n}.nii,{label}" for n, label in names.items()))


def misfiled(release):
    """A data set with pieces of a series, a mosaic, a companion and a patient's name in it."""
    pieces = {"SeriesInstanceUID": lambda *_: uid.generate_uid(), "SeriesDescription": "t1"}
    write_dicom_series("in/pieces", phantom((40, 48, 4)), **pieces)
    write_mosaic("in/mosaic", phantom((32, 32, 9)), counted=False, SeriesDescription="t1")
    write_dicom_series("in/other", phantom((32, 36, 16), 1), SeriesDescription="t1", PatientID="B")
    write_small("in/p/inv1.nii", 2)
    write_small("in/p/t1_named.nii", 3, PatientName="Doe^Jo", Notes="Doe moved")
    write_small("in/p/t1_plain.nii", 4, PatientName="Doe^Jo", Notes="It moved")
    return file_as(release, *(f"in/{name},T1w" for name in ("pieces", "mosaic", "other", "p")))


_COMMON = {"model": model, "profile": profile, "key": key, "spool": spool}
_FIRST = {"study": first_study, "unscreened": unscreened, "filed": filed, "misfiled": misfiled}
FIXTURES = {"0.1.0": _COMMON | _FIRST, "0.2.0": _COMMON | {"study": second_study}}


@contextmanager
def checked_out(version):
    command = ["git", "archive", COMMITS[version], "src"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as file:
        file.extractall(folder, filter="data")
        own = {"PYTHONPATH": f"{folder}/src", "SCANSIFT_CACHE_DIR": f"{folder}/cache"}
        own |= {"SCANSIFT_PSEUDONYM_KEY": KEY, "PYTHONDONTWRITEBYTECODE": ""}
        yield Release(version, own)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(release, name):
    target = STORED / release.version / name
    target.parent.mkdir(parents=True, exist_ok=True)
    HOME.mkdir()
    try:
        with chdir(HOME):
            printed = FIXTURES[release.version][name](release)
        for file in list(HOME.rglob("*.scansift")):
            if file.is_file():
                weights.take_apart(file)
        with tarfile.open(target.with_suffix(".tar.xz"), "w:xz") as archive:
            for each in sorted(HOME.iterdir()):
                archive.add(each, each.name, filter=without_owner)
    finally:
        shutil.rmtree(HOME)
    parts = (
        f"{json.dumps(command)}: [\n" + ",\n".join(map(json.dumps, rows)) + "\n]"
        for command, rows in printed.items()
    )
    target.with_suffix(".json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main(wanted):
    for version, names in FIXTURES.items():
        with checked_out(version) as release:
            for name in names:
                if not wanted or {version, f"{version}/{name}"} & set(wanted):
                    print(version, name, flush=True)
                    make(release, name)


if __name__ == "__main__":
    main(sys.argv[1:])
