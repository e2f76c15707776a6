"""The walk-throughs' commands, as they are typed there, and all that they say of them."""

import csv
import json
import re
import shlex
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.export.exports import leaks, table, validator_errors

DOCS = Path(__file__).parents[1] / "docs"


def text_of(name):
    return (DOCS / f"walkthroughs/{name}.md").read_text()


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
    this_week, next_week = map(commands, text_of("weekly-trial").split("## Next week"))
    trial = tmp_path / "practice"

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
    with (trial / "dataset/sub-101/sub-101_sessions.tsv").open() as sessions:
        visits = [row["session_id"] for row in csv.DictReader(sessions, delimiter="\t")]
    assert visits == ["ses-baseline", "ses-month3"]
    assert validator_errors(trial / "dataset") == []


def test_a_hospitals_dump(tmp_path):
    text, folder = text_of("hospital-dump"), tmp_path / "practice"

    printed = run(commands(text), tmp_path)

    found = sorted((row["status"], row["label"] or "") for row in rows(folder).values())
    assert found == [("error", ""), *[("ok", "CT")] * 4, ("ok", "non-head"), ("ok", "ultrasound")]
    assert (folder / "codes.csv").read_text() in text
    assert sorted(each.name for each in folder.glob("handover/S*")) == ["S01", "S02", "S03"]
    assert len(list(folder.glob("handover/**/*.nii.gz"))) == 3
    assert leaks(folder / "handover", "IM0000", "dump") == []
    assert "dump/IM000001" in (folder / "results/exports/handover.csv").read_text()
    assert "may show a face" in printed["export"]
    summary = (folder / "summary.html").read_text()
    assert "leaves this person out" in summary
    assert "It cannot be read" in summary
    assert not re.search("700[1-4]", summary + (folder / "handover/export.csv").read_text())


def test_a_training_set(tmp_path, monkeypatch):
    text, folder = text_of("training-set"), tmp_path / "practice"
    screening, rest = text.split("Screening finds")

    printed = run(commands(screening), tmp_path)

    assert "Held until you decide: 2 whose head" in printed["screen"]
    held = [path.split("/")[2] for path, row in rows(folder).items() if row["status"] != "ok"]
    assert sorted(held) == ["101", "203", "901"]

    run(commands(rest), folder)

    first, later = (
        {(row["subject"], row["session"]): row["split"] for row in table(folder / name)}
        for name in ("scans.csv", "later.csv")
    )
    assert Counter(first.values()) == {"train": 6, "validation": 2, "test": 2}
    assert later.items() > first.items()
    assert later["101", "month3"] == later["101", "baseline"]
    monkeypatch.chdir(folder)
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names := {})
    assert (len(names["items"]), names["image"].ndim) == (6, 4)


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in (*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))

    assert broken == []
