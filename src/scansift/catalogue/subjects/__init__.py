"""Assign each scan to a site, a subject and a visit. docs/people.md gives the rules."""

from scansift.catalogue.subjects.assigning import assign_subjects, keep_names
from scansift.catalogue.subjects.pattern import check_pattern
from scansift.catalogue.subjects.registry import assignments
from scansift.catalogue.subjects.table_rows import read_subjects
from scansift.catalogue.subjects.words import same_visit

__all__ = [
    "assign_subjects",
    "assignments",
    "check_pattern",
    "keep_names",
    "read_subjects",
    "same_visit",
]
