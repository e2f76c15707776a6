import json

import pytest

from scansift.api.demo_trial import lay_out
from scansift.errors import ScansiftError


def test_the_demo_names_real_scans(cli, tmp_path):
    done = cli("demo", "-o", tmp_path)

    lines = (tmp_path / "results.jsonl").read_text().splitlines()
    rows = {row["path"].rpartition("/")[2]: row for row in map(json.loads, lines)}
    assert done.returncode == 0
    assert all(name in done.stdout for name in rows)
    assert rows["J2K_pixelrep_mismatch.dcm"]["label"] == "CT"
    assert rows["example4d.nii.gz"]["label"] == "BOLD"
    assert rows["examples_jpeg2k.dcm"]["label"] == "ultrasound"
    assert rows["examples_overlay.dcm"]["label"] == "non-head"
    assert rows["anatomical.nii"]["label"] == "T1w"
    assert rows["waveform_ecg.dcm"]["status"] == "skipped"


def test_the_tutorials_trial_is_laid_out_only_in_an_empty_folder(tmp_path):
    (tmp_path / "decisions.csv").write_text("the user's")

    with pytest.raises(ScansiftError, match="not empty"):
        lay_out(tmp_path)
