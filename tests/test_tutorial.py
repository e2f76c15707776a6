"""The tutorial's commands, as they are typed there, and all that it says of them."""

import csv
import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.export.exports import validator_errors

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


def commands(section):
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.S)).splitlines()


def start(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-m", program, *arguments], cwd=folder, **pipes)


def run(lines, folder):
    """Return what each command printed, by its name."""
    printed = {}
    for line in lines:
        if line.startswith("cd "):
            folder /= line.removeprefix("cd ")
            continue
        with start(line, folder) as process:
            if line == "scansift review results":
                assert any("http://127.0.0.1" in each for each in process.stdout)
                process.send_signal(signal.SIGINT)
                process.communicate(timeout=60)
                continue
            printed[line.split()[1]] = output = process.communicate(timeout=300)[0]
        assert process.returncode == line.endswith("# exits with 1"), output
    return printed


def rows(trial):
    lines = (trial / "results/results.jsonl").read_text().splitlines()
    return {row["path"]: row for row in map(json.loads, lines)}


def test_this_week_and_the_next(tmp_path):
    this_week, next_week = map(commands, TUTORIAL.read_text().split("## Next week"))
    trial = tmp_path / "trial"

    printed = run(this_week, tmp_path)

    assert rows(trial)["week1/york/203/baseline/series3.nii.gz"]["fault"] == "blank slices"
    queries = re.findall(r"^(\S+) +\w+ +(\d+) +baseline +(\w+)", printed["check"], re.M)
    assert queries == [("missing", "104", "CT"), ("bad", "203", "BOLD")]
    assert len(list(trial.glob("handover/*/baseline/*.nii.gz"))) == 2 * 8
    assert not list(trial.glob("dataset/sub-203/*/func"))
    handed_over = {file: file.stat().st_mtime_ns for file in trial.glob("[hd]*/**/*.nii.gz")}

    printed = run(next_week, trial)

    assert "22 present." in printed["check"]
    abdomen = rows(trial)["week2.zip/leeds/101/month3/series4.dcm"]
    assert (abdomen["label"], abdomen["reviewed"]) == ("abdomen", False)
    assert len(list(trial.glob("handover/*/*/*.nii.gz"))) == 2 * 11
    assert {file: file.stat().st_mtime_ns for file in handed_over} == handed_over
    assert len(list(trial.glob("dataset/sub-*"))) == 10
    with (trial / "dataset/sub-101/sub-101_sessions.tsv").open() as table:
        visits = [row["session_id"] for row in csv.DictReader(table, delimiter="\t")]
    assert visits == ["ses-baseline", "ses-month3"]
    assert validator_errors(trial / "dataset") == []
