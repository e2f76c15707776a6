"""Rebuilding the data, from git repositories on this machine. No test downloads anything."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

pytest.importorskip("scipy")

from scipy import ndimage
from scipy.io import savemat

from benchmarks.headers import protocols
from benchmarks.sources.protocols import digest
from benchmarks.sources.rebuild import LISTS, REPORT, list_names, read_rows, rebuild
from benchmarks.sources.scans import sketch
from scansift.errors import ScansiftError
from scansift.tables.labels import read_labels


def blobs(*shape, seed=0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 4)
    return np.interp(smooth, (smooth.min(), smooth.max()), (0, 255)).astype(np.uint8)


def listed(source_path, voxels, kind="scan", voxel_mm="2 2 3", axes="RAS"):
    return {
        "label": "T1w",
        "what": "",
        "source_path": source_path,
        "as": kind,
        "shape": " ".join(map(str, voxels.shape)),
        "voxel_mm": voxel_mm,
        "axes": axes,
        "type": "uint8",
        "sidecar": "",
        "sketch": sketch(voxels),
    }


class Site:
    """One repository on a mirror, the lists that lead to it, and the folder to fill."""

    def __init__(self, root):
        self.mirror, self.lists, self.data = root / "mirror", root / "lists", root / "data"
        self.files = self.mirror / "lab" / "scans"
        self.files.mkdir(parents=True)
        self.lists.mkdir()
        self.git("init")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", "-C", self.files, *author, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Add files")
        return self.git("rev-parse", "HEAD")

    def rebuild(self, name, rows, commit=None):
        usual = {"source": "github:lab/scans", "source_commit": commit or self.commit()}
        rows = [
            {"path": f"scans/{number}.nii.gz", "not_rebuilt": "", **usual, **row}
            for number, row in enumerate(rows)
        ]
        with (self.lists / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        (outcome,) = rebuild(self.data, [name], self.mirror.as_uri(), self.lists)
        return [row["not_rebuilt"] for row in outcome.lacking]

    def assert_made(self, number, voxels):
        made = nib.load(self.data / "corpus" / "scans" / f"{number}.nii.gz").get_fdata()
        assert made.shape == voxels.shape
        assert np.corrcoef(made.ravel(), voxels.ravel())[0, 1] > 0.97


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_a_scan_is_taken_from_its_commit_turned_and_shrunk(site):
    whole = blobs(48, 40, 30)
    nib.save(nib.Nifti1Image(whole, np.eye(4)), site.files / "t1 [a].nii.gz")
    commit = site.commit()
    nib.save(nib.Nifti1Image(blobs(48, 40, 30, seed=1), np.eye(4)), site.files / "t1 [a].nii.gz")
    site.commit()
    small = whole[::-2, ::2, 1::3]

    assert site.rebuild("corpus", [listed("t1 [a].nii.gz", small, axes="LAS")], commit) == []

    site.assert_made(0, small)
    (row,) = read_labels(site.data / "corpus" / "labels.csv")
    assert (row.label, nib.aff2axcodes(nib.load(row.path).affine)) == ("T1w", ("L", "A", "S"))


def test_bare_pictures_and_arrays_are_turned_the_listed_way_up(site):
    picture, stack, spine = blobs(40, 40, 1), blobs(32, 32, 12, seed=1), blobs(32, 36, 17, seed=2)
    Image.fromarray(np.rot90(picture[..., 0])).save(site.files / "slice.png")
    (site.files / "case").mkdir()
    for number in range(12):
        colours = np.dstack([255 - stack[..., number], stack[..., number], blobs(32, 32)])
        Image.fromarray(colours).save(site.files / "case" / f"case_{number}.tif")
        Image.new("L", (32, 32)).save(site.files / "case" / f"case_{number}_mask.tif")
        np.save(site.files / f"slice_{number}_a.npy", stack[..., number])
    savemat(site.files / "spine.mat", {"image": spine})
    sparse = np.zeros((128, 128, 128), np.uint8)
    sparse[10:40, 30:90, 70:100] = blobs(30, 60, 30)
    lines = [f"{place},{sparse.flat[place]}" for place in np.flatnonzero(sparse)]
    (site.files / "ct.csv").write_text("\n".join([",data", *lines]))
    expected = {
        "slice.png": picture,
        "case": stack,
        "slice_{2,5,8}_a.npy": stack[..., [2, 5, 8]],
        "spine.mat": spine[..., 5:12:3],
        "ct.csv": sparse.reshape(32, 4, 32, 4, 32, 4)[..., 1].mean(axis=(1, 3)),
    }

    assert site.rebuild("corpus", [listed(*each, "array") for each in expected.items()]) == []

    for number, voxels in enumerate(expected.values()):
        site.assert_made(number, voxels)


def test_a_clinical_picture_becomes_grey_and_small(site):
    Image.new("RGB", (512, 256), "red").save(site.files / "case.png")
    row = {"path": "slices/0.jpg", "label": "CT", "source_path": "case.png"}

    assert site.rebuild("pictures", [row]) == []

    (listed_row,) = read_labels(site.data / "pictures" / "labels.csv")
    with Image.open(listed_row.path) as made:
        assert (made.mode, made.size) == ("L", (192, 96))


def test_what_cannot_be_made_is_named_and_the_rest_goes_on(site):
    voxels = blobs(24, 24, 12)
    nib.save(nib.Nifti1Image(voxels, np.diag([2, 2, 3, 1])), site.files / "a.nii.gz")
    rows = [
        listed("a.nii.gz", blobs(24, 24, 12, seed=5)),
        listed("gone.nii.gz", voxels),
        listed("a.nii.gz", voxels) | {"source": "github:lab/deleted"},
        listed("a.nii.gz", voxels) | {"not_rebuilt": "It was cut from a figure."},
        listed("a.nii.gz", voxels) | {"type": ""},
    ]

    unlike, gone, deleted, cut = site.rebuild("corpus", rows)

    assert "like the listed scan" in unlike
    assert "no gone.nii.gz" in gone
    assert "git fetch failed" in deleted
    assert [row["not_rebuilt"] for row in read_rows(site.data / REPORT)][3:] == [cut]
    assert [row["path"] for row in read_rows(site.data / "corpus/labels.csv")] == ["scans/4.nii.gz"]
    assert sorted(each.name for each in (site.data / "corpus").iterdir()) == ["labels.csv", "scans"]


def test_a_second_run_needs_no_repository_for_what_is_made(site):
    voxels = blobs(24, 24, 12)
    nib.save(nib.Nifti1Image(voxels, np.diag([2, 2, 3, 1])), site.files / "a.nii.gz")
    site.rebuild("corpus", [listed("a.nii.gz", voxels)])

    assert site.rebuild("corpus", [listed("a.nii.gz", voxels)], commit="0" * 40) == []


def test_a_folder_of_other_files_is_left_alone(site):
    (site.data / "corpus").mkdir(parents=True)

    with pytest.raises(ScansiftError, match="holds other files"):
        site.rebuild("corpus", [listed("a.nii.gz", blobs(8, 8, 8))])


def test_label_maps_become_tissue_maps_from_a_short_commit(site):
    labels = np.zeros((9, 5, 5), np.int32)
    labels[2:6, 2, 2] = 41, 3, 515, 511
    nib.save(nib.Nifti1Image(labels, np.diag([-1, 1, 1, 1])), site.files / "a.nii.gz")
    nib.save(nib.Nifti1Image(labels * 1000, np.eye(4)), site.files / "b.nii.gz")
    rows = [{"path": name, "source_path": name} for name in ("a.nii.gz", "b.nii.gz")]

    (strange,) = site.rebuild("heads", rows, site.commit()[:8])

    assert nib.load(site.data / "heads/a.nii.gz").get_fdata().ravel().tolist() == [16, 17, 2, 1]
    assert "No tissue" in strange


def test_protocols_are_found_among_sidecars(site):
    sidecar = {"EchoTime": 0.085, "SeriesDescription": "DTI"}
    (site.files / "dwi.json").write_text(json.dumps(sidecar | {"PatientName": "Nobody"}))
    (site.files / "dwi.bval").write_text("0 1000 1000\n")
    (site.files / "notes.json").write_text("not JSON")
    row = {"study": "lab", "label": "DWI", "detail": "dwi/dwi", "labelled_by": "source"}

    lacking = site.rebuild("headers", [row | {"digest": digest(each)} for each in (sidecar, {})])

    assert len(lacking) == 1
    assert [each.header for each in protocols(site.data / "headers")] == [
        sidecar | {"bvals": [0, 1000]}
    ]


@pytest.mark.parametrize(
    ("case", "path"),
    [("siemens-mosaic", "0016"), ("enhanced-philips", "0400"), ("localizer-3-plane", "0163")],
)
def test_real_dicom_gives_the_scan_of_the_corpus(site, shared, case, path):
    (row,) = (each for each in read_rows(LISTS / "corpus.csv") if path in each["path"])
    shutil.copytree(shared / "dicom" / case, site.files / row["source_path"])
    del row["source"], row["source_commit"]

    assert site.rebuild("corpus", [row | {"path": "scans/0.nii.gz"}]) == []

    site.assert_made(0, nib.load(shared / "corpus" / row["path"]).get_fdata())


@pytest.mark.parametrize("name", ["corpus", "fresh", "pictures", "cohorts/ds003639-motion"])
def test_the_lists_hold_every_row_of_the_data(shared, name):
    rows = {row["path"]: row for row in read_rows(LISTS / f"{name}.csv")}

    for row in read_rows(shared / name / "labels.csv"):
        assert row.items() <= rows[row["path"]].items()


def test_the_command_reports_a_mirror_that_lacks_a_source(tmp_path):
    command = [sys.executable, "-m", "benchmarks.sources", tmp_path / "data", "--only", "heads"]
    done = subprocess.run(
        [*command, "--mirror", tmp_path.as_uri()],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )

    assert "heads" in list_names()
    assert "heads: 0 made, 20 not\n  20: git fetch failed" in done.stdout
    assert done.returncode == 1
