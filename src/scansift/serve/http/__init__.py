"""Name scans that are uploaded over HTTP."""

from scansift.serve.http.app import serve

__all__ = ["serve"]
