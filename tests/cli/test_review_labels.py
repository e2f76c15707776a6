import json

from tests.builders import write_nifti


def test_a_table_is_taken_in_and_shown_by_every_later_scan(cli, tmp_path):
    write_nifti(tmp_path / "in/P01/a.nii")
    (tmp_path / "labels.csv").write_text("File;Class;Good\nin/P01/a.nii;t2 flair;no\n")
    cli("scan", "in", "-o", "r", "-j1", cwd=tmp_path)

    assert cli("review", "r", "--labels", "labels.csv", cwd=tmp_path).returncode == 0

    written = json.loads((tmp_path / "r/results.jsonl").read_text())
    assert [written[name] for name in ("label", "status", "reviewed")] == ["FLAIR", "ok", True]
    (tmp_path / "in").rename(tmp_path / "moved")
    later = json.loads(cli("scan", "moved", "-o", "r", "--json", "-j1", cwd=tmp_path).stdout)
    assert later == written | {"path": "moved/P01/a.nii", "good": False}
