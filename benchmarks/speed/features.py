"""Every other feature, from the command line and from Python, on small and large inputs."""

import json
import shutil
from functools import partial

from benchmarks.speed.bench import count, heading, memory, row, seconds, warmed

_MAY_FAIL = ("check", "check -o FILE.html", "export --no-faces")


def features(bench):
    """Whole runs, each timed once, with an empty cache and a fresh copy of the results."""
    columns = ("Command line", "Python", "MB: parent / worker")
    heading("Other features (s, wall / CPU)", "Feature", "Input", *columns)
    inputs = {
        "NIfTI": bench.inputs.volumes(count=5),
        "DICOM files": bench.inputs.classic_archive(),
    }
    for name, folder in inputs.items():
        scanned, labels = _scanned(bench, warmed(folder))
        results = bench.work / "scratch" / "results"
        for feature, (arguments, call) in _calls(str(folder), str(results), str(labels)).items():
            costs = []
            for run in (
                partial(bench.scansift, *arguments, may_fail=feature in _MAY_FAIL),
                partial(bench.python, f"scansift.{call}"),
            ):
                shutil.copytree(scanned, bench.fresh("results"), dirs_exist_ok=True)
                costs.append(run())
            cells = (*map(seconds, costs), memory(costs[0]))
            row(f"`{feature}`", f"{count(folder):,} {name}", *cells)


def _calls(folder, results, labels):
    """Return each feature's arguments, and the Python call that does the same."""
    return {
        "scan": (["scan", folder], f"scan({folder!r})"),
        "scan -o": (["scan", folder, "-o", "out"], f"scan_into({folder!r}, 'out')"),
        "review --labels": (
            ["review", results, "--labels", labels],
            f"take_labels({results!r}, {labels!r})",
        ),
        "check": (["check", results, "--require", "T1w"], f"check({results!r}, require='T1w')"),
        "export": (["export", results, "-o", "out"], f"export_best({results!r}, 'out')"),
        "check -o FILE.html": (
            ["check", results, "--require", "T1w", "-o", "a.html"],
            f"check({results!r}, require='T1w', out='a.html')",
        ),
        "check --draft": (["check", results, "--draft", "a"], f"draft_protocol({results!r}, 'a')"),
        "export --dry-run": (
            ["export", results, "-o", "out", "--dry-run"],
            f"export_best({results!r}, 'out', dry_run=True)",
        ),
        "export --no-faces": (
            ["export", results, "-o", "out", "--no-faces"],
            f"export_best({results!r}, 'out', no_faces=True)",
        ),
        "export --manifest --split": (
            ["export", results, "--manifest", "a.csv", "--split", "70/15/15"],
            f"export_best({results!r}, manifest='a.csv', split='70/15/15')",
        ),
        "bids": (["bids", results, "-o", "out"], f"export_bids({results!r}, 'out')"),
        "teach": (
            ["teach", "New", folder, "-o", "model"],
            f"teach('New', {folder!r}, out='model')",
        ),
        "screen": (["screen", results], f"screen({results!r})"),
    }


def _scanned(bench, folder):
    """Return results, and a table that confirms the closest class of every scan."""
    results, labels = bench.fresh("scanned"), bench.fresh("labels") / "labels.csv"
    people = ["--pattern", "{subject}.nii.gz"] if any(folder.glob("*.nii.gz")) else []
    printed = bench.scansift("scan", folder, "-o", results, "--json", *people).output
    rows = map(json.loads, printed.splitlines())
    labels.write_text("path,label\n" + "".join("{path},{closest}\n".format(**it) for it in rows))
    return results, labels
