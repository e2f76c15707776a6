"""A catalogue of forged rows, to try thousands of paths and headers without reading a file."""

import os
import re
import weakref
from pathlib import Path

from scansift.catalogue import presence, rows
from scansift.catalogue.codec import to_json
from scansift.catalogue.database import Database
from scansift.catalogue.subjects import assign_subjects, assignments
from scansift.patient import hash_patient

_CLASSES = {"flair|t2f": "FLAIR", "t1c|_0001$": "T1w-post", "t2|_0002$": "T2w", "seg": "mask"}
_CLASSES |= {"scout": "localizer", "diff|dwi": "DWI", "bold": "BOLD", r"\bct\b": "CT"}


def label_of(path):
    name = path.lower().removesuffix(".gz").removesuffix(".nii")
    return next((label for word, label in _CLASSES.items() if re.search(word, name)), "T1w")


class Archive:
    """A scan is `path` or `path=id`. One with a header is DICOM, unless it ends in `.nii`."""

    def __init__(self, top, file=None):
        self.top, self.db = Path(top), Database(file)
        weakref.finalize(self, self.db.close)
        with self.db.transaction():
            self.db.create_tables()

    def __getitem__(self, path):
        return self.assignment[path]

    def add(self, root, scan, header=None):
        path, _, id = scan.partition("=")
        origin = os.fsencode(self.top / root / path)
        self.remove(f"{root}/{path}")
        number = self.db.value(
            "INSERT INTO rows (origin, root, path, id, label, format, patient, since, state,"
            " status, arrived, dirty) VALUES (?, ?, ?, ?, ?, ?, ?, 0, 'present', 'ok', 1, 1)"
            " RETURNING number",
            [
                *(origin, os.fsencode(self.top / root), f"{root}/{path}".rstrip("/")),
                *(id or origin.hex(), label_of(path)),
                "dicom" if header and not path.endswith(".nii") else "nifti",
                header and to_json(hash_patient(**header)),
            ],
        )
        self.db.run("INSERT INTO readings (number, facts) VALUES (?, '{}')", [number])

    def remove(self, path):
        for number in rows.numbers_below(self.db, os.fsencode(self.top / path)):
            rows.remove(self.db, number)

    def assign(self, roots, pattern=None, table=None):
        """Return the notices, and the paths of the rows that were marked dirty."""
        with self.db.transaction():
            for old, new in self.db.run(
                "SELECT old.number, new.number FROM rows AS old JOIN rows AS new USING (id)"
                " WHERE old.dirty AND NOT old.counts AND new.arrived"
            ):
                presence._take_over(self.db, old, new)
            roots = [str(self.top / root) for root in roots]
            notices = assign_subjects(self.db, roots=roots, pattern=pattern, table=table)
            dirty = self.db.column("SELECT CAST(path AS TEXT) FROM rows WHERE dirty AND counts")
            self.db.run("UPDATE rows SET dirty = 0, arrived = 0 WHERE dirty")
        return notices, dirty

    def scan(self, root, scans, *, gone=(), pattern=None, table=None):
        """`scans` is text, or maps each scan to its header's fields. With a list of roots, each
        scan's path begins with its own.
        """
        headers = dict.fromkeys(scans.split()) if isinstance(scans, str) else scans
        for path in gone:
            self.remove(path)
        for scan, header in headers.items():
            own = root if isinstance(root, str) else next(r for r in root if scan.startswith(r))
            self.add(own, scan if own == root else scan.removeprefix(own).lstrip("/"), header)
        if table:
            (self.top / "subjects.csv").write_text(table.replace(" ", "\n"), encoding="utf-8")
        roots = [root] if isinstance(root, str) else root
        notices, self.dirty = self.assign(roots, pattern, table and self.top / "subjects.csv")
        self.said = " ".join(notices)
        paths = dict(self.db.run("SELECT number, CAST(path AS TEXT) FROM rows WHERE counts"))
        found = assignments(self.db, list(paths))
        self.assignment = {path: found[number] for number, path in sorted(paths.items())}
        return self

    def suggested(self):
        """Return the first pattern that the last notices offered for a tree without sites."""
        return next(iter(re.findall(r"stands, give --pattern '([^']+)'", self.said)), None)

    def all(self, field):
        return [getattr(each, field) for each in self.assignment.values()]

    def people(self):
        return len(set(self.all("person")))

    def visits(self):
        return len(set(zip(self.all("person"), self.all("session"), strict=True)))
