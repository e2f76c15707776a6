"""Export files under given labels, so that these tests do not hinge on the model."""

import csv
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel
import numpy as np

from scansift.api.exporting import export_with
from scansift.catalogue import ScanOptions, record
from scansift.catalogue.rows import store_prediction
from scansift.catalogue.verdicts import Verdict
from scansift.export.bids.layout import BidsLayout
from scansift.export.named.layout import NamedLayout
from scansift.export.named.template import DEFAULT, Template
from scansift.findings import Code, Finding
from scansift.judge.model import Model
from scansift.outputs.protocol import Protocol
from scansift.records import Status
from scansift.results_folder import open_results
from scansift.screening.rows import unjudged
from tests.builders import AXIAL, phantom, write_nifti

_WRITTEN = itertools.count(100)
_model = cache(Model.load)


def bids_with(runner, results, out, **options):
    return export_with(runner, results, out, BidsLayout(), **options)


def best_with(runner, results, out, require=None, name=DEFAULT, **options):
    required = () if require is None else Protocol.requiring(require).require
    return export_with(runner, results, out, NamedLayout(Template(name), required), **options)


def write_results(runner, source, folder, label_of, pattern=None):
    """Scan `source`, but let `label_of(scan)` be the model: it gives a label, or more fields."""
    with open_results(folder, "create") as catalogue:
        options = ScanOptions(pattern=pattern, thumbnails=False)
        numbers = record(runner, catalogue, [source], _model(), options).numbers
        for row in list(catalogue.numbered(numbers, scans=True)):
            if row.id:
                given = label_of(row.scan)
                given = dict(given) if isinstance(given, dict) else {"label": given}
                if given.pop("flagged", False):
                    verdict = replace(unjudged(row), flagged=True)
                    catalogue.record_screening(
                        [Verdict(verdict, Finding(Code.FLAGGED, "It moved."))]
                    )
                guess = {"status": Status.OK, "closest": given["label"], "reason": None} | given
                store_prediction(catalogue.db, row.number, replace(row, guess=None, **guess))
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


def table(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def leaks(folder, *words):
    """Search every name and every byte in a folder, unzipped and in any case, for some words."""
    found = []
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        text = (os.fsencode(name := path.relative_to(folder).as_posix()) + b" " + content).lower()
        found += [(name, word) for word in words if str(word).lower().encode() in text]
    return found


def assert_same_image(file, data, affine=AXIAL):
    found = nibabel.as_closest_canonical(nibabel.load(file))
    wanted = nibabel.as_closest_canonical(nibabel.Nifti1Image(data, affine))
    assert np.array_equal(found.get_fdata(), wanted.get_fdata())
    assert np.allclose(found.affine, wanted.affine, atol=1e-3)


def filed(dataset):
    """The names of all filed images, without their subjects and sessions."""
    names = (file.relative_to(dataset).as_posix() for file in dataset.glob("sub-*/**/*.nii.gz"))
    return sorted(re.sub(r"(sub|ses)-[^/_]+[/_]|\.nii\.gz", "", name) for name in names)


def write_json(path, **fields):
    path.write_text(json.dumps(fields))


def write_scan(path, shape=(12, 14, 6), *, step=1, **sidecar):
    """Write a small NIfTI file like no other, and its sidecar if it has any field."""
    data = phantom(shape, seed=next(_WRITTEN))
    write_nifti(path, data, pixdim=[1, 3, 3, 5, step, 1, 1, 1])
    if sidecar:
        write_json(path.with_name(path.name.partition(".")[0] + ".json"), **sidecar)
    return path


def by_name(**labels):
    """Label each scan by the first of these words that its file or series is named with."""

    def label_of(scan):
        name = f"{Path(scan.path).name} {scan.description}".lower()
        return next(label for word, label in labels.items() if word in name)

    return label_of


def sidecar_of(dataset, outcome):
    return json.loads((dataset / outcome.destination.replace(".nii.gz", ".json")).read_text())


def fill_in(dataset, values):
    """Type values into the sheet by field, as a person would."""
    sheet = dataset / "held/fill-in.csv"
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        lines = file.readlines()
    header, *rows = csv.reader(lines, delimiter=lines[0][len("scan")])
    filled = [[scan, field, values.get(field, value), *rest] for scan, field, value, *rest in rows]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows([header, *filled])


def tail(outcome):
    """A destination without its subject and session."""
    return re.sub(r"(sub|ses)-[^/_]+[/_]", "", outcome.destination)
