"""The lasting record of a results folder: scans, verdicts, decisions and subjects."""

from scansift.catalogue.recording import Delivery, ScanOptions, record
from scansift.catalogue.reopening import reopen, reopened_volume
from scansift.catalogue.store import Catalogue

__all__ = ["Catalogue", "Delivery", "ScanOptions", "record", "reopen", "reopened_volume"]
