"""Export files under given labels, so that these tests do not hinge on the model."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from scansift.io import find_scans
from scansift.outputs.manifest import write_manifest
from scansift.records import Result, Scan, Status


def write_results(source, folder, label_of):
    """Store a run over `source`. `label_of(scan)` gives a label, or more fields of its row."""

    def row(scan):
        given = label_of(scan)
        fields = {"status": Status.OK} | (given if isinstance(given, dict) else {"label": given})
        return Result(
            path=scan.path, subject=scan.subject, session=scan.session, scan=scan, **fields
        )

    with find_scans([source]) as found:
        rows = [row(each) if isinstance(each, Scan) else each for each in found.entries]
    write_manifest(rows, folder)
    return folder


def validator_errors(dataset):
    """Run the official validator, which works offline."""
    report = dataset.with_name("validator.json")
    program = Path(sys.executable).with_name("bids-validator-deno")
    subprocess.run(
        [program, dataset, "--format", "json", "-o", report],
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
        capture_output=True,
        timeout=300,
    )
    found = json.loads(report.read_text())
    assert found["summary"]["subjects"], "the validator saw no subject"
    return [issue for issue in found["issues"]["issues"] if issue["severity"] == "error"]


def contents(folder):
    """Every file's bytes and time of change, by relative path."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {
        file.relative_to(folder).as_posix(): (file.read_bytes(), file.stat().st_mtime_ns)
        for file in files
    }


def write_json(path, **fields):
    path.write_text(json.dumps(fields))


def sidecar_of(dataset, outcome):
    return json.loads((dataset / outcome.destination.replace(".nii.gz", ".json")).read_text())


def fill_in(dataset, values):
    """Type values into the sheet by field, as a person would."""
    sheet = dataset / "held/fill-in.csv"
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    filled = [[scan, field, values.get(field, value), *rest] for scan, field, value, *rest in rows]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows([header, *filled])


def tail(outcome):
    """A destination without its subject and session."""
    return re.sub(r"(sub|ses)-[^/_]+[/_]", "", outcome.destination)
