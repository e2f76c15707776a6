"""Whose each scan is: its site, its person and its visit."""

from scansift.catalogue.people.pattern import check_pattern
from scansift.catalogue.people.settling import People
from scansift.catalogue.people.sighting import Sighting
from scansift.catalogue.people.table import read_subjects

__all__ = ["People", "Sighting", "check_pattern", "read_subjects"]
