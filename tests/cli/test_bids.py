import json

from tests.builders import write_nifti
from tests.export.exports import validator_errors, write_results


def test_rows_are_listed_as_text_and_a_lost_scan_gives_exit_code_one(cli, runner, tmp_path):
    write_nifti(tmp_path / "in/\x1b[2Jkept.nii", seed=1)
    lost = write_nifti(tmp_path / "in/lost.nii", seed=2)
    write_results(runner, tmp_path / "in", tmp_path / "results", lambda _: "T2w")
    lost.unlink()

    done = cli("bids", "results", "-o", "out", cwd=tmp_path)

    assert done.returncode == 1
    assert "\\x1b[2Jkept.nii" in done.stdout
    assert done.stdout.endswith("out: 1 filed, 1 error.\n")


def test_a_run_with_nothing_to_file_says_what_to_do(cli, runner, tmp_path):
    write_nifti(tmp_path / "in/a.nii")
    doubted = {"label": "T2w", "status": "review"}
    write_results(runner, tmp_path / "in", tmp_path / "results", lambda _: doubted)

    done = cli("bids", "results", "-o", "out", "--json", cwd=tmp_path)

    assert done.returncode == 2
    assert json.loads(done.stdout)["action"] == "left out"
    assert "--labels" in done.stderr


def test_a_folder_of_scans_is_not_taken_for_results(cli, tmp_path):
    done = cli("bids", tmp_path, "-o", tmp_path / "out")

    assert done.returncode == 2
    assert "scansift scan PATH -o DIR" in done.stderr


def test_vendor_dicom_as_the_model_labels_it_is_valid(cli, shared, tmp_path):
    cli("scan", shared / "dicom", "-o", tmp_path / "results")
    rows = map(json.loads, (tmp_path / "results/results.jsonl").read_text().splitlines())
    # Confirming every guess files the doubtful scans too, and needs none to be `ok`.
    guesses = [f"{row['path']}\t{row['closest']}\n" for row in rows if row["closest"]]
    (tmp_path / "all.tsv").write_text("path\tlabel\n" + "".join(guesses))

    done = cli("bids", "results", "-o", "out", "--labels", "all.tsv", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert validator_errors(tmp_path / "out") == []


def test_a_week_of_scanning_deciding_and_handing_over(cli, tmp_path):
    for seed, name in enumerate(["01/a/first", "01/a/second", "02/a/first"]):
        write_nifti(tmp_path / f"in/{name}.nii", seed=seed)
    rows = ["path,label,good", "in/01/a/first.nii,T1w,", "in/01/a/second.nii,T2w,"]
    (tmp_path / "labels.csv").write_text("\n".join([*rows, "in/02/a/first.nii,T1w,"]))
    cli("scan", "in", "-o", "r", "--pattern", "{subject}/{session}", cwd=tmp_path)

    filed = cli("bids", "r", "-o", "ds", "--labels", "labels.csv", cwd=tmp_path)
    handed = cli("export", "r", "-o", "out", "--require", "T1w,T2w", "--json", cwd=tmp_path)

    assert filed.stdout.endswith("ds: 3 filed.\n"), filed.stderr
    assert handed.returncode == 0, handed.stderr
    assert [json.loads(line)["destination"] for line in handed.stdout.splitlines()] == [
        *("01/a/T1w.nii.gz", "01/a/T2w.nii.gz", None, None)
    ]
