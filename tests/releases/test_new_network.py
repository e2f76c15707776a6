"""A results folder of an earlier release moves to this one's network."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

import scansift
from scansift.api import upgrading
from scansift.results_folder import open_results
from tests.builders import phantom, write_nifti
from tests.releases import weights
from tests.releases.fixtures import VERSIONS, picked, stored_rows, unpack

STRIPES = "in/leeds/P03/baseline/stripes.nii.gz"
KEPT = ("id", "reviewed", "good", "subject", "session", "flagged", "score")


def deliver(**options):
    write_nifti("later/P09/baseline/t1.nii.gz", phantom((32, 36, 12), seed=40))
    return scansift.scan_into("later", "r", jobs=1, **options)


def opened():
    scansift.take_labels("r", "r/results.csv")
    return stored_rows()


def models():
    """Return the version of the model that judged each scan that is in reach."""
    with open_results("r") as catalogue:
        return {
            row.path: row.model for row in catalogue.rows() if row.label and Path(row.path).exists()
        }


def networks():
    """Return the networks that read the scans that are in reach."""
    with open_results("r") as catalogue:
        select = "SELECT DISTINCT network FROM rows JOIN readings USING (number)"
        return catalogue.db.column(f"{select} WHERE state = 'present' AND label IS NOT NULL")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_delivery_moves_the_earlier_scans_and_keeps_all_that_was_decided(version, folder, caplog):
    unpack(version, "study", folder)
    before = opened()

    [new] = deliver()
    deliver()

    now = [row for path, row in stored_rows().items() if path in before]
    assert picked(now, *KEPT) == picked(before.values(), *KEPT)
    assert all(row["label"] == before[row["path"]]["label"] for row in now if row["reviewed"])
    assert set(models().values()) == {new.model}
    assert networks() == [scansift.Model.load().digest]
    assert caplog.text.count("now use this release's network") == 1


@pytest.mark.parametrize("examples", ["in place", "deleted"])
def test_a_lesson_is_taught_to_the_new_network(folder, examples):
    unpack("0.2.0", "study", folder)
    image = nibabel.load(STRIPES)  # Another scan of that kind, on which nobody has decided.
    write_nifti("again.nii.gz", np.asarray(image.dataobj)[::-1] + 1, image.affine)
    if examples == "deleted":
        shutil.rmtree("in")

    scansift.scan_into("again.nii.gz", "r", jobs=1)

    lesson = scansift.Model.load(max(Path("r/lessons").iterdir()))
    assert lesson.digest == scansift.Model.load().digest
    assert models()["again.nii.gz"] == lesson.version
    assert stored_rows()["again.nii.gz"]["label"] == "stripes"


def test_a_model_that_the_user_gives_stays(folder):
    unpack("0.2.0", "study", folder)
    before, judged_by = opened(), models()

    [new] = deliver(model=weights.SHIPPED)
    deliver()

    assert models() == judged_by | {new.path: "shipped-a914eaf2"}
    assert picked(before.values(), "label").items() <= picked(opened().values(), "label").items()


def test_a_move_that_was_stopped_is_finished_by_the_next_command(folder, monkeypatch):
    unpack("0.2.0", "study", folder)
    monkeypatch.setattr(upgrading, "ENTRIES_AT_ONCE", 3)

    def stop(stage, done, total):
        if stage == upgrading.STAGE and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deliver(progress=stop)
    assert len(networks()) == 2
    scansift.screen("r", jobs=1)

    assert networks() == [scansift.Model.load().digest]
    assert stored_rows()[STRIPES]["label"] == "stripes"
