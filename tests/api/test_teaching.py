import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest

import scansift
from scansift import Model, ScansiftError, Status
from scansift.api.scanning import scan_with
from scansift.judge.classifier import VectorClassifier
from scansift.judge.rows import predict
from scansift.papers.softmax import Softmax
from tests.builders import PATIENT, phantom, truncate, write_dicom_series, write_nifti, write_zip


def striped(seed):
    return (phantom(seed=seed) * (np.arange(64) // 3 % 2)[:, None]).astype(np.int16)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Two kinds of made-up scan, with three to teach and one to try of each."""
    root = tmp_path_factory.mktemp("scans")
    for seed in range(4):
        part = root / ("examples" if seed else "others")
        write_nifti(part / "shells" / f"{seed}.nii", seed=seed)
        write_nifti(part / "stripes" / f"{seed}.nii", striped(seed))
    return root


@pytest.fixture(scope="module")
def stripes_model(scans):
    file = scans / "stripes.scansift"
    scansift.teach("stripes", scans / "examples/stripes", out=file)
    return file


@pytest.fixture
def labels_of(runner):
    return lambda path, model: [each.label for each in scan_with(runner, [path], model)]


def test_a_taught_class_is_trusted_on_other_scans_of_its_kind(scans, stripes_model, runner):
    shells, stripes = scan_with(runner, [scans / "others"], Model.load(stripes_model))

    assert (stripes.label, stripes.status) == ("stripes", Status.OK)
    assert shells.label != "stripes"


def test_one_example_is_enough(scans, labels_of):
    lesson = scansift.teach("stripes", scans / "examples/stripes/1.nii")

    assert labels_of(scans / "others/stripes", lesson.model) == ["stripes"]
    assert lesson.classes[0].recognised is None


def test_teaching_in_two_steps_equals_teaching_at_once(scans, stripes_model):
    before = stripes_model.read_bytes()

    second = scansift.teach("shells", scans / "examples/shells", model=stripes_model)
    at_once = scansift.teach(labels=scans / "examples")

    for row in scansift.scan(scans / "others", model=at_once.model):
        stepwise = predict(row.embedding, second.model)
        assert stepwise.probabilities == pytest.approx(dict(row.probabilities), abs=1e-3)
    assert [(each.label, each.recognised) for each in at_once.classes] == [
        ("shells", (3, 3)),
        ("stripes", (3, 3)),
    ]
    assert stripes_model.read_bytes() == before


def test_a_label_in_another_spelling_means_the_known_class(scans, stripes_model):
    for typed, label in {"STRIPES": "stripes", "t2": "T2w"}.items():
        (report,) = scansift.teach(typed, scans / "others/stripes", model=stripes_model).classes

        assert (report.label, report.is_new) == (label, False)


def test_corrections_are_learnt_and_leave_no_trace_of_the_patient(tmp_path, labels_of):
    folder = tmp_path / "Secret-site"
    stack = write_dicom_series(folder / "stack", striped(0))
    archive = write_zip(folder / "old.zip", write_nifti(tmp_path / "zipped/a.nii").parent)
    bad = write_nifti(folder / "bad.nii", seed=5)
    table = tmp_path / "corrections.csv"
    rows = [f"{stack[0]},stripes,", f"{archive / 'a.nii'},unknown,", f"{bad},spoilt,no"]
    table.write_text("\n".join(["path,label,good", *rows]), "utf-8-sig")

    scansift.teach(labels=table, out=tmp_path / "site.scansift")

    model = Model.load(tmp_path / "site.scansift")
    assert set(model.labels) == {*Model.load().labels, "stripes"}
    assert labels_of(folder / "stack", model) + labels_of(archive, model) == ["stripes", "unknown"]
    with zipfile.ZipFile(tmp_path / "site.scansift") as file:
        content = b"".join(map(file.read, file.namelist()))
    for secret in ("Secret", *PATIENT.values()):
        assert secret.encode() not in content
        assert secret.encode("utf-32-le") not in content
    assert model.classifier.examples.features.shape == (2, model.classifier.bank.points.shape[1])


def test_masks_and_copies_are_left_out(scans, tmp_path):
    original = scans / "examples/stripes/1.nii"
    copy = shutil.copy(original, tmp_path / "copy.nii")
    mask = write_nifti(tmp_path / "mask.nii", (phantom() > 400).astype(np.uint8))

    lesson = scansift.teach("stripes", [original, copy, mask])

    assert lesson.classes[0].examples == 1
    assert "same image" in lesson.left_out[str(copy)]
    assert "mask" in lesson.left_out[str(mask)]
    with pytest.raises(ScansiftError, match="Nothing can be learnt"):
        scansift.teach("mask", mask)


def test_one_image_under_two_labels_is_refused(tmp_path):
    for label in ("a", "b"):
        write_nifti(tmp_path / label / "scan.nii")

    with pytest.raises(ScansiftError, match="labelled a and b"):
        scansift.teach(labels=tmp_path)


def test_an_unreadable_example_is_named_and_nothing_is_written(tmp_path):
    write_nifti(tmp_path / "in/whole.nii.gz")
    truncate(write_nifti(tmp_path / "in/cut.nii.gz", seed=1))

    with pytest.raises(ScansiftError, match=r"cut\.nii\.gz"):
        scansift.teach("shells", tmp_path / "in", out=tmp_path / "new.scansift")
    assert not (tmp_path / "new.scansift").exists()


def test_neither_a_base_model_nor_a_scan_is_written_over(scans, stripes_model, tmp_path):
    examples, link = scans / "examples/shells", tmp_path / "link.scansift"
    link.symlink_to(stripes_model)

    for out in (stripes_model, link, examples / "1.nii", tmp_path):
        with pytest.raises(ScansiftError, match=r"Give another name|folder"):
            scansift.teach("shells", examples, model=stripes_model, out=out)


@pytest.mark.parametrize("label", ["", " ", "x" * 65, "red\x1b[31m", __file__, "a\0.b"])
def test_a_path_or_unprintable_text_is_no_label(scans, label):
    with pytest.raises(ScansiftError, match="is no label"):
        scansift.teach(label, scans / "others/shells")


@pytest.mark.parametrize("call", [{}, {"label": "PD"}, {"label": "PD", "labels": "table.csv"}])
def test_a_call_needs_a_label_with_scans_or_else_a_table(call):
    with pytest.raises(ScansiftError, match="Give either"):
        scansift.teach(**call)


def test_a_model_with_no_head_is_refused(scans):
    softmax = Softmax(np.array(["a", "b"]), np.zeros((2, 64)), np.zeros(2))
    model = replace(Model.load(), classifier=VectorClassifier(softmax))

    with pytest.raises(ScansiftError, match="learns only by training"):
        scansift.teach("c", scans / "others", model=model)


def test_teaching_needs_no_training_library(scans):
    program = "import scansift, sys; scansift.teach('a', sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", program, scans / "examples/shells"]

    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert not {"torch", "sklearn", "scipy"} & set(modules)


def test_the_command_reports_the_fit_and_names_a_misfit(cli, scans, tmp_path):
    out, odd = tmp_path / "new.scansift", scans / "others/shells/0.nii"

    done = cli("teach", "stripes", scans / "examples/stripes", odd, "-o", out)

    assert done.returncode == 0, done.stderr
    assert "3 of 4" in done.stdout
    assert f"{odd} does not fit" in done.stderr
    row = json.loads(cli("scan", scans / "others/stripes", "--model", out, "--json").stdout)
    assert row["label"] == "stripes"


def test_an_earlier_lesson_is_replaced_only_by_one_that_holds_it(scans, stripes_model, tmp_path):
    out = shutil.copy(stripes_model, tmp_path / "site.scansift")

    with pytest.raises(ScansiftError, match="would be lost"):
        scansift.teach("shells", scans / "examples/shells", out=out)
    scansift.teach(labels=scans / "examples", out=out)

    assert {"shells", "stripes"} <= set(Model.load(out).labels)


def test_it_says_which_scans_in_a_results_folder_would_change_class(cli, scans, tmp_path):
    cli("scan", scans / "others", "-o", tmp_path)

    lesson = scansift.teach("stripes", scans / "examples/stripes", results=tmp_path)

    assert [(each.path, each.after) for each in lesson.changes] == [
        (str(scans / "others/stripes/0.nii"), "stripes")
    ]


def test_images_in_memory_are_taught_like_files(scans, labels_of):
    images = [nibabel.Nifti1Image(striped(seed), np.diag([3, 3, 5, 1])) for seed in (1, 2)]

    lesson = scansift.teach("stripes", [*images, scans / "examples/stripes/3.nii"])

    assert lesson.classes[0].examples == 3
    assert labels_of(scans / "others/stripes", lesson.model) == ["stripes"]
