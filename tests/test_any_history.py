"""Whatever happens to a trial, no decision is lost or misplaced, and each export stays clean.

Each scan is a phantom that is known by its seed. SCANSIFT_HISTORIES sets how many histories run.
"""

import json
import os
import shutil
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

import nibabel
import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import scansift
from scansift.api.reviewing import take_decisions
from scansift.records import Seen
from scansift.results_folder import open_results
from scansift.serve.review.handler import Handler
from tests.builders import write_nifti
from tests.export.exports import best_with, bids_with
from tests.screening.phantoms import head
from tests.sheets import read_rows, save_rows

SHAPE = (52, 64, 14)
PICK = st.integers(0, 99)
CHANGE = st.sampled_from(
    [("good", False), ("good", True), ("good", None), ("label", "T2w"), ("label", "FLAIR")]
)
WORDS = {True: "yes", False: "no", None: "undecided"}


def voxels_of(seed):
    """Every third scan is too noisy to pass."""
    noise = np.random.default_rng(seed).normal(0, 300, SHAPE) * (seed % 3 == 0)
    return np.abs(head(seed, SHAPE).values + noise).astype(np.int16)


def write(path, seed):
    write_nifti(path, voxels_of(seed), head(seed, SHAPE).volume.affine)


@dataclass
class Scan:
    """What should be true of one scan."""

    seed: int
    person: str
    name: str
    id: str | None = None
    decided: dict = field(default_factory=lambda: {"label": None, "good": None})
    changes: Counter = field(default_factory=Counter)
    screened: bool = False
    counts: bool = True
    missing: bool = False

    @property
    def is_rejected(self):
        flagged = self.screened and self.seed % 3 == 0
        return flagged if self.decided["good"] is None else not self.decided["good"]

    def take(self, name, value):
        self.changes[name] += self.decided[name] != value
        self.decided[name] = value


class Trial(RuleBasedStateMachine):
    runner = home = None

    def __init__(self):
        super().__init__()
        os.chdir(mkdtemp(dir=self.home))
        self.top, self.results, self.numbers = Path("in"), Path("r"), count(1)
        self.scans, self.views, self.tables, self.listed = [], [], [], None
        self.said = defaultdict(set)  # by scan, and by path

    def path(self, scan):
        return self.top / scan.person / scan.name

    def pick(self, index, *, missing=None):
        fitting = [s for s in self.scans if s.counts and missing in (None, s.missing)]
        return fitting[index % len(fitting)] if fitting else None

    def add(self, person, name):
        self.scans.append(scan := Scan(next(self.numbers), person, name))
        write(self.path(scan), scan.seed)
        return scan

    def rescan(self, **options):
        rows = {r.path: r for r in scansift.scan_into(self.top, self.results, jobs=1, **options)}
        for scan in (each for each in self.scans if each.id is None):
            scan.id = rows[str(self.path(scan))].id

    def decide_all_new(self):
        """Phantoms have no class, so a person gives each one."""
        for scan in (each for each in self.scans if each.counts and not each.decided["label"]):
            self.decide_in(self.look(), "page", scan, "label", "T1w")

    def look(self):
        """Open the results, as a spreadsheet, a page or a copy of it does."""
        open_results(self.results).db.close()
        counts = {scan.seed: scan.changes.copy() for scan in self.scans}
        return read_rows(self.results / "results.csv"), counts

    def decide_in(self, view, way, scan, name, value):
        rows, changes = view
        row = next((each for each in rows if each["id"] == scan.id), None)
        if row is None or (way == "page" and not scan.counts):
            return
        word = WORDS.get(value, value)
        if way == "sheet":
            seen = Seen.parse(row["seen"])
            if value == (seen.good if name == "good" else seen.label):
                return  # The cell says so already.
            save_rows(
                self.results / "results.csv", [r | {name: word} if r is row else r for r in rows]
            )
        elif way == "copy":
            line = {
                "path": row["path"],
                "label": "",
                "good": "",
                "id": scan.id,
                "seen": row["seen"],
            }
            save_rows("corrections.csv", [line | {name: word}])
            scansift.take_labels(self.results, "corrections.csv")
        else:
            with open_results(self.results) as catalogue, closing(Handler(catalogue)) as page:
                [number] = (each.number for each in catalogue.rows() if each.id == scan.id)
                change = {"revision": Seen.parse(row["seen"]).revision}
                change[{"label": "chosen"}.get(name, name)] = value
                answer = json.loads(page.decide({number: change}))
            is_late = changes[scan.seed][name] != scan.changes[name] and value != scan.decided[name]
            assert answer["conflicts"] == is_late
        if changes[scan.seed][name] == scan.changes[name]:
            self.taken(scan, name, value)

    def taken(self, scan, name, value):
        scan.take(name, value)
        self.said[scan.seed].add((name, value))

    @initialize()
    def begin(self):
        for seed in range(100, 112):
            if seed % 3:
                write(f"good/{seed}.nii", seed)
        for person in "P01", "P02", "P03":
            self.add(person, "a.nii")
        self.rescan()
        self.decide_all_new()
        self.views.append(self.look())
        self.screen("good")
        shutil.rmtree("good")

    @rule(person=st.sampled_from(["P01", "P02", "P04"]))
    def deliver(self, person):
        self.add(person, f"{next(self.numbers)}.nii")
        self.rescan()
        self.decide_all_new()

    @rule(index=PICK)
    def replace(self, index):
        if old := self.pick(index, missing=False):
            old.counts = False
            new = self.add(old.person, old.name)
            self.said[new.seed] = set(self.said[old.seed])  # A table's path may mean either.
            self.rescan()
            self.decide_all_new()

    @rule(index=PICK, what=st.sampled_from(["file", "tree", "results"]))
    def move(self, index, what):
        name = f"moved{next(self.numbers)}"
        if what == "results":
            self.results = self.results.rename(name)
        elif what == "tree":
            self.top = self.top.rename(name)
        elif scan := self.pick(index, missing=False):
            self.path(scan).rename(self.top / scan.person / f"{name}.nii")
            scan.name = f"{name}.nii"
        self.rescan()

    @rule(index=PICK)
    def lose_or_find(self, index):
        scan = self.pick(index)
        if scan.missing:
            write(self.path(scan), scan.seed)
        else:
            self.path(scan).unlink()
        scan.missing = not scan.missing
        self.rescan()

    @precondition(lambda self: sum(scan.counts for scan in self.scans) > 1)
    @rule(index=PICK)
    def say_gone(self, index):
        if scan := self.pick(index, missing=True):
            [row] = (each for each in self.look()[0] if each["id"] == scan.id)
            assert scansift.mark_gone(self.results, row["path"]) == 1
            scan.counts = False

    @rule()
    def screen(self, references=None):
        scansift.screen_into(self.top, self.results, references, jobs=1)
        for scan in self.scans:
            scan.screened |= scan.counts and not scan.missing

    @rule()
    def screen_the_folder(self):
        """Even a missing scan is judged, by what was measured when it was scanned."""
        scansift.screen(self.results, jobs=1)
        for scan in self.scans:
            scan.screened |= scan.counts

    @rule(people=st.sets(st.sampled_from(["P01", "P02", "P03"]), min_size=1))
    def list_subjects(self, people):
        self.listed = people | (self.listed or set())
        Path("s.csv").write_text("\n".join(["source,subject", *(f"{p},S{p[1:]}" for p in people)]))
        self.rescan(subjects="s.csv")

    @rule(way=st.sampled_from(["page", "sheet", "copy"]), age=PICK, index=PICK, change=CHANGE)
    def decide(self, way, age, index, change):
        """Half of the time, from a view that was opened earlier."""
        self.views.append(self.look())
        view = self.views[age // 2 % len(self.views) if age % 2 else -1]
        self.decide_in(view, way, self.scans[index % len(self.scans)], *change)

    @rule(index=PICK, change=CHANGE)
    def decide_by_path(self, index, change):
        """A line that has been overruled before may be listed. Any other must be applied."""
        if (scan := self.pick(index, missing=False)) and change[1] is not None:
            self.tables.append(
                [{"path": self.path(scan), change[0]: WORDS.get(change[1], change[1])}]
            )
            save_rows(table := f"{next(self.numbers)}.csv", self.tables[-1])
            if take_decisions(self.results, table).conflicts:
                assert change in self.said[scan.seed]
            else:
                self.taken(scan, *change)

    @rule(index=PICK, is_sheet=st.booleans())
    def save_something_old_again(self, index, is_sheet):
        if is_sheet:
            save_rows(self.results / "results.csv", self.views[index % len(self.views)][0])
        elif self.tables:
            save_rows(table := f"{next(self.numbers)}.csv", self.tables[index % len(self.tables)])
            scansift.take_labels(self.results, table)

    @invariant()
    def each_scan_has_its_own_decisions(self):
        found = {
            row["id"]: (row["label"] if row["reviewed"] == "true" else None, row["good"])
            for row in self.look()[0]
        }
        assert found == {
            scan.id: (scan.decided["label"], json.dumps(scan.decided["good"]).replace("null", ""))
            for scan in self.scans
            if scan.counts
        }

    @invariant()
    def exports_hold_the_usable_scans_alone(self):
        usable = [
            scan
            for scan in self.scans
            if scan.counts
            and not scan.is_rejected
            and scan.person in (self.listed or [scan.person])
        ]
        bids_with(self.runner, self.results, "bids")
        best_with(self.runner, self.results, "best")
        filed, picked = self.scans_in("bids"), self.scans_in("best")

        for found in filed, picked:
            assert found.items() <= {(scan.seed, scan.decided["label"]) for scan in usable}
        assert filed.keys() >= {scan.seed for scan in usable if not scan.missing}
        lacking = {(scan.person, scan.decided["label"]) for scan in usable if scan.missing}
        places = [(s.seed, (s.person, s.decided["label"])) for s in usable]
        assert {place for seed, place in places if seed in picked} >= {
            p for _, p in places
        } - lacking
        files = [file for out in ("bids", "best") for file in Path(out).rglob("*")]
        texts = (file.read_text() for file in files if file.suffix in (".csv", ".tsv", ".json"))
        assert not self.listed or "P0" not in " ".join([*map(str, files), *texts])

    def scans_in(self, folder):
        """Know every image in a folder by its voxels, wherever it lies, and give its class."""
        seeds = {voxels_of(scan.seed).tobytes(): scan.seed for scan in self.scans}
        return {
            seeds[np.asarray(nibabel.load(file).dataobj).tobytes()]: file.name[:-7].split("_")[-1]
            for file in Path(folder).rglob("*.nii*")
        }


def test_any_history_keeps_each_decision_with_its_scan_and_each_export_clean(
    runner, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Trial.runner, Trial.home = runner, tmp_path

    run_state_machine_as_test(
        Trial,
        settings=settings(
            max_examples=int(os.environ.get("SCANSIFT_HISTORIES", 5)),
            stateful_step_count=20,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
