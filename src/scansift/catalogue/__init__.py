"""The lasting record of a results folder: scans, decisions and people."""

from scansift.catalogue.recording import Delivery, record
from scansift.catalogue.reopening import reopen, reopened_volume
from scansift.catalogue.store import Catalogue, is_results_folder

__all__ = ["Catalogue", "Delivery", "is_results_folder", "record", "reopen", "reopened_volume"]
