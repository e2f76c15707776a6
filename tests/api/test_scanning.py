import gzip
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas
import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate
from pydicom.uid import RLELossless

import scansift
from scansift import Model, ScansiftError, Status
from scansift.api.scanning import scan_with
from tests.builders import phantom, truncate, write_dicom_series, write_nifti, write_zip


@pytest.fixture(scope="module")
def model():
    return Model.load(None)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    write_nifti(folder / "a.nii.gz", seed=1)
    (folder / "a.json").write_text("{}")
    truncate(write_nifti(folder / "b-cut.nii.gz", seed=2))
    (folder / "c.exe").write_bytes(b"no scan")
    write_dicom_series(folder / "d", seed=3)
    return folder


def test_every_file_is_accounted_for_and_a_bad_one_stops_nothing(runner, model, archive):
    whole, cut, other, series = results = scan_with(runner, [archive], model)

    assert {whole.closest, series.closest} <= set(model.labels)
    assert (whole.shape, series.files) == ((60, 64, 16), 16)
    assert (cut.status, cut.label) == (Status.ERROR, None)
    assert "cut short" in cut.reason
    assert (other.status, other.label) == (Status.SKIPPED, None)
    assert results.ignored == {"sidecars": 1}


def test_rows_depend_on_neither_the_jobs_nor_the_cache(runner, model, archive):
    expected = scan_with(runner, [archive], model)
    for _ in ("filling the cache", "from the cache"):
        assert scansift.scan(archive, jobs=1) == expected


def test_a_cached_rerun_starts_no_worker_and_loads_no_decoder(tmp_path):
    write_nifti(tmp_path / "a.nii.gz")
    write_dicom_series(tmp_path / "b", seed=1)
    scansift.scan(tmp_path)
    script = "import scansift, sys; scansift.scan(sys.argv[1]); print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()

    assert "scansift.cache" in modules
    assert not {"loky", "nibabel", "onnxruntime", "pydicom", "torch"} & set(modules)


def test_a_script_needs_no_main_guard(archive, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import json, scansift\n"
        f"print(json.dumps(scansift.scan({str(archive)!r}, cache=False)[0].shape))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)

    assert (json.loads(done.stdout), done.stderr) == ([60, 64, 16], "")


def test_an_image_in_memory_gets_the_row_of_its_file(runner, model, archive):
    [from_file] = scan_with(runner, [archive / "a.nii.gz"], model)
    image = nib.load(archive / "a.nii.gz")

    [from_memory] = scansift.scan(nib.Nifti1Image(image.get_fdata(), image.affine))

    assert from_memory == replace(
        from_file, path="<image>", subject=None, id=from_memory.id, seen=from_memory.seen
    )


def test_images_and_paths_are_taken_in_one_list_in_order(archive):
    array = phantom(seed=4).T
    image = nib.Nifti1Image(phantom(seed=5), np.eye(4))

    results = scansift.scan([array, archive / "c.exe", image, array], jobs=1)

    paths = ["<image>", str(archive / "c.exe"), "<image 2>", "<image 3>"]
    assert [row.path for row in results] == paths
    assert (results[0].shape, results[3].duplicate_of) == ((60, 64, 16), "<image>")
    assert scansift.scan(array)[0] == results[0]


def test_results_serve_a_notebook(archive):
    results = scansift.scan(archive, jobs=1)

    frame = results.to_pandas()
    assert list(frame.columns) == list(results[0].row())
    assert list(frame.status[1:3]) == ["error", "skipped"]
    assert np.isnan(results.embeddings).any(axis=1).tolist() == [False, True, True, False]
    assert results[0]._repr_html_().count("<img") == 6
    assert "<b>" not in replace(results[0], path="<b>")._repr_html_()
    assert results._repr_html_().count("<figure>") == 4
    assert list(results[1:3].to_pandas().status) == ["error", "skipped"]


def test_a_column_of_paths_and_a_dict_of_images_are_taken_but_no_whole_frame(archive, tmp_path):
    frame = pandas.DataFrame({"path": [str(archive / "a.nii.gz")]})
    item = {"image": phantom((40, 48, 6)).T, "age": 40}

    recorded = scansift.scan_into(frame["path"].to_numpy(), tmp_path)

    assert list(recorded.to_pandas().path) == list(frame.path)
    assert [row.shape for row in scansift.scan(item)] == [(40, 48, 6)]
    with pytest.raises(ScansiftError, match="column of paths"):
        scansift.scan(frame)


def test_a_rows_path_gives_its_whole_scan(runner, model, archive):
    whole = scan_with(runner, [archive], model)[-1]
    other_slice = sorted((archive / "d").iterdir())[5]

    for path in whole.path, other_slice:
        [row] = scan_with(runner, [path], model)
        assert (row.path, row.files, row.id) == (whole.path, 16, whole.id)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"paths": "no/such/folder"}, "no/such/folder"),
        ({"paths": 5}, "not int"),
        ({"paths": [".", None]}, "not NoneType"),
        ({"paths": ".", "pattern": "{nobody}"}, "nobody"),
        ({"paths": ".", "jobs": 0}, "1 or more"),
        ({"paths": ".", "model": __file__}, "no scansift model"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, message):
    with pytest.raises(ScansiftError, match=message):
        scansift.scan(**call)


def test_every_public_name_can_be_imported():
    assert [getattr(scansift, name).__name__ for name in scansift.__all__] == scansift.__all__


def test_the_same_voxels_are_a_duplicate_under_any_name_type_or_packing(runner, model, tmp_path):
    first = write_nifti(tmp_path / "a" / "first.nii")
    (tmp_path / "b.nii.gz").write_bytes(gzip.compress(first.read_bytes()))
    write_nifti(tmp_path / "c.nii", phantom().astype(np.float32))
    write_dicom_series(tmp_path / "d", phantom())
    write_zip(tmp_path / "e.zip", first.parent)
    write_nifti(tmp_path / "f.nii", seed=1)

    rows = scan_with(runner, [tmp_path], model)

    assert [row.duplicate_of for row in rows] == [None, *[str(first)] * 4, None]
    assert {row.closest for row in rows[:5]} == {rows[0].closest}


def test_scans_that_differ_only_in_a_slice_that_is_not_sampled_are_no_duplicates(
    runner, model, tmp_path
):
    voxels = phantom((60, 64, 40))
    write_nifti(tmp_path / "a.nii", voxels)
    voxels[1, 1, 0] += 1
    shutil.copy(write_nifti(tmp_path / "b.nii", voxels), tmp_path / "c.nii")

    a, b, c = scan_with(runner, [tmp_path], model)

    assert a.embedding.fingerprint == b.embedding.fingerprint
    assert (a.duplicate_of, b.duplicate_of, c.duplicate_of) == (None, None, b.path)


def test_damage_found_while_comparing_scans_is_reported(runner, model, tmp_path):
    voxels = phantom((60, 64, 40))
    write_nifti(tmp_path / "a.nii", voxels)
    files = write_dicom_series(tmp_path / "b", voxels)
    unsampled = dcmread(files[1])
    unsampled.compress(RLELossless)
    unsampled.PixelData = encapsulate([b"\xff" * 64])
    unsampled.save_as(files[1])

    whole, damaged = scan_with(runner, [tmp_path], model)

    assert "could not be read" in damaged.reason
    assert damaged.status is not Status.OK
    assert (damaged.duplicate_of, damaged.closest) == (None, whole.closest)
