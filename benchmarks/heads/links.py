"""Which scans `screen` links: real ones, and then altered copies in a later delivery."""

import shutil
from collections import defaultdict
from itertools import combinations

import nibabel
import numpy as np

import scansift
from benchmarks.heads import changes
from benchmarks.markdown import table
from scansift.findings import Code
from scansift.results_folder import open_results
from scansift.screening.qc_scan import STRUCTURAL

EVERY = 3


def screened(paths, results, names):
    rows = scansift.screen_into(paths, results, cache=False)
    return {names[row.origin]: row for row in rows if row.origin in names}


def real_tables(scans, results):
    """Link the real scans. List each head that has several subjects, to be looked at."""
    names = {str(row["path"].resolve()): name for name, (row, _) in scans.items()}
    found = screened(list(names), results, names)
    pairs, subjects = defaultdict(list), defaultdict(set)
    for one, other in combinations(found, 2):
        first, second = scans[one][0], scans[other][0]
        labels = {first["label"], second["label"]}
        if first["subject"] == second["subject"] and is_head(first) and is_head(second):
            kind = "structural" if labels <= set(STRUCTURAL) else "other"
            contrast = "One contrast" if len(labels) == 1 else "Two contrasts"
            head = found[one].same_head
            pairs[f"{contrast}, {kind}"].append(bool(head) and head == found[other].same_head)
    for name, row in found.items():
        if row.same_head:
            subjects[row.same_head].add(scans[name][0]["subject"])
    shared = [[head, ", ".join(sorted(each))] for head, each in subjects.items() if len(each) > 1]
    linked = [[name, f"{sum(each)}/{len(each)}"] for name, each in sorted(pairs.items())]
    return [table(["Pairs of one subject", "Linked"], linked), table(["Head", "Subjects"], shared)]


def is_head(row):
    return row.get("kind", "scan") == "scan" and row.get("expect", "label") == "label"


def originals(scans):
    """Every third structural volume. Those that `fresh/` keeps for measuring are among them."""
    names = [
        name for name, (row, _) in scans.items() if is_head(row) and row["label"] in STRUCTURAL
    ]
    return names[::EVERY]


def write(scan, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(scan.values.astype("f4"), scan.volume.affine), path)
    return str(path.resolve())


def copies_table(scans, results, work, seed):
    """Each kind of change is tried by itself, so that no copy leads to another."""
    rng, rows = np.random.default_rng(seed), []
    for change in (*changes.TUNED_ON, *changes.SET_APART):
        shutil.copytree(results, trial := work / "trial")
        names = {}
        for number, name in enumerate(originals(scans)):
            row, scan = scans[name]
            # Stripping a brain again would remove its cortex.
            if change not in changes.STRIPPING or row.get("skull_stripped", "no") == "no":
                names[write(change(scan, rng), work / "copies" / f"{number}.nii")] = name
        copies = screened(list(names), trial, names)
        with open_results(trial) as catalogue:
            heads = {row.origin: row.same_head for row in catalogue.rows()}
        own = [heads[str(scans[name][0]["path"].resolve())] for name in copies]
        pairs = list(zip((row.same_head for row in copies.values()), own, strict=True))
        linked = sum(bool(head) and head == its for head, its in pairs)
        wrong = sum(bool(head) and head != its for head, its in pairs)
        name = change.__name__.replace("_", " ") + "*" * (change in changes.TUNED_ON)
        rows.append([name, f"{linked}/{len(pairs)}", wrong])
        for folder in (trial, work / "copies"):
            shutil.rmtree(folder)
    return table(["Change", "Linked", "Linked to another"], rows)


def visits_table(scans, work, seed):
    """Give each subject a second visit, and count the subjects that go to a person."""
    rng, chosen = np.random.default_rng(seed), originals(scans)
    by_label = defaultdict(dict)
    for name in chosen:
        by_label[scans[name][0]["label"]].setdefault(scans[name][0]["subject"], scans[name][1])
    rows = []
    for title, code in (
        ("Its own head", None),
        ("Mirrored", Code.MIRRORED),
        ("A stranger's", Code.OTHER_HEAD),
    ):
        held = []
        for heads in (list(each.values()) for each in by_label.values()):
            for first, stranger in zip(heads[::2], heads[1::2], strict=False):
                second = {None: first, Code.MIRRORED: changes.mirrored(first, rng)}.get(
                    code, stranger
                )
                second = changes.shaded(changes.rotated(second, rng), rng)
                paths = [
                    write(scan, work / "visits" / f"sub-01_ses-{visit}.nii")
                    for visit, scan in enumerate((first, second))
                ]
                found = scansift.screen(paths, cache=False, jobs=1)
                held.append({each.code for row in found for each in row.findings})
        counts = (sum(it in each for each in held) for it in (Code.MIRRORED, Code.OTHER_HEAD))
        others = sum(Code.FLAGGED in each and each.isdisjoint([code]) for each in held)
        rows.append([title, len(held), *counts, others])
    headers = ["Second visit", "Subjects", "Called mirrored", "Called another head", "Only flagged"]
    return table(headers, rows)
