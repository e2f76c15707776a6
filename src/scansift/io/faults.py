"""Turn whatever a damaged file makes a library raise into a sentence for its row."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from scansift.errors import ScanError

CUT_SHORT = "The file is cut short: it ends before its data does. Copy it again."
_NEVER_DOWNLOADED = "This is a {} placeholder: its content was never downloaded. Run `{}`."
ANNEXED = _NEVER_DOWNLOADED.format("git-annex", "datalad get")
_PLACEHOLDERS = {
    b"version https://git-lfs": _NEVER_DOWNLOADED.format("Git LFS", "git lfs pull"),
    b"/annex/objects/": ANNEXED,
}


def refuse_placeholder(head: bytes) -> None:
    """Raise if a file's first bytes are those of a pointer to its content."""
    for start, reason in _PLACEHOLDERS.items():
        if head.startswith(start):
            raise ScanError(reason)


def explain(error: Exception) -> str:
    """Give the cause of a failed read in a data manager's words."""
    if isinstance(error, ScanError):
        return str(error)
    if isinstance(error, EOFError):
        return CUT_SHORT
    if isinstance(error, OSError) and error.strerror:
        return f"It cannot be read: {error.strerror.lower()}."
    # What follows a colon or a quote may be a line of the header, and so a patient's name.
    said = re.split(r"[:'\"]", " ".join(str(error).split()))[0]
    detail = said[:200].rstrip(". ") or type(error).__name__
    if "CRC" in detail or "checksum" in detail:
        return "The file is damaged: it fails its checksum. Copy it again."
    return f"The file is damaged or of an unsupported kind ({detail})."


@contextmanager
def reading() -> Iterator[None]:
    """Turn any error into a `ScanError`, and hide libraries' warnings, which quote headers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ScanError:
        raise
    except Exception as error:  # Decoders raise nearly every built-in type on damaged input.
        raise ScanError(explain(error)) from error
