"""Receive DICOM series from a PACS, and add them to a results folder."""

from scansift.serve.receiver.listening import listen

__all__ = ["listen"]
