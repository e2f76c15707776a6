"""Read the rows of `--subjects`, the table that gives people and visits a study's own names."""

import re
import unicodedata
from collections.abc import Callable

import msgspec

from scansift.catalogue.subjects.entries import Given
from scansift.catalogue.subjects.pattern import own_name
from scansift.errors import ScansiftError
from scansift.io.find.discover import absolute, outermost
from scansift.patient import hash_fields, hash_id
from scansift.tables.cells import Row, Table, read_table

OTHERS = "*"
"""As a source, with any subject: those whom the table lacks keep their names, and are exported."""

EXCLUDE = "exclude"
"""As a subject: the source's person is unlisted, or with `*` all whom the table lacks."""

_ALIASES = {
    **dict.fromkeys(("from", "path", "folder", "patient_id", "patientid", "pseudonym"), "source"),
    **dict.fromkeys(("sub", "participant", "participant_id", "subject_id"), "subject"),
    **dict.fromkeys(("ses", "visit", "session_id"), "session"),
    **dict.fromkeys(("centre", "center", "site_id"), "site"),
}
_ROUNDED = re.compile(r"\d([.,]\d+E[+-]?|E[+-])\d+", re.IGNORECASE)


class Source(msgspec.Struct, omit_defaults=True):
    """One row as it is remembered. A source that may be a patient's id is kept only as a hash.

    Attributes:
        patient: The source as `Patient.id`.
        beside: The source as a path from the table's folder, if there is such a one.
        folders: The paths that ended in it when it first fitted any. None until then.
        subjects: The inferred subjects there, whose later deliveries it fits too.
        sites: The pattern's sites that had such a subject when any first did, as `plain` text.
        is_used: Whether it has fitted any scan.
        excludes: Whether it unlists those whom it fits. They keep what it called them before.
    """

    given: Given
    patient: str | None = None
    beside: str | None = None
    folders: list[str] | None = None
    subjects: list[str] = []
    sites: list[str] = []
    is_used: bool = False
    excludes: bool = False


def read_subjects(
    table: Table, needs_site: Callable[[Row, str], bool] = lambda row, _: bool(row["site"])
) -> dict[str, tuple[Row, Source]]:
    """Read the columns `source` and `subject`, and `session` and `site` if they are there.

    Args:
        needs_site: Tells whether a row's source means only the subject at that row's site.
    """
    sources: dict[str, tuple[Row, Source]] = {}
    for row in read_table(table, ("source", "subject"), aliases=_ALIASES):
        if not row["source"] or not row["subject"]:
            raise row.error("the source or the subject is empty. Fill it in, or delete the row.")
        for column in ("source", "subject"):
            if _ROUNDED.fullmatch(row[column]):
                raise row.error(
                    f"a spreadsheet has rounded the {column} to {row[column]}, and its last digits "
                    "are lost. Format the column as text, and type or paste the values again."
                )
        text = re.sub(r"\s*/\s*", "/", row["source"].replace("\\", "/")).rstrip("/")
        text = text.removeprefix("./")
        if text != OTHERS and needs_site(row, text):
            text = f"{row['site']}/{text}"
        excludes = row["subject"].casefold() == EXCLUDE
        given = Given(source=key_of(text))
        if text != OTHERS and not excludes:
            site = own_name("site", row["site"])
            given = Given(site, _name(row, "subject"), _name(row, "session"), source=key_of(text))
        beside = absolute(row.table.parent / text)
        source = Source(
            given, hash_id(text), beside if outermost(beside) else None, excludes=excludes
        )
        if sources.setdefault(key_of(text), (row, source))[1].given != given:
            raise row.error("an earlier row gives this source another subject, session or site.")
    if not sources:
        raise ScansiftError("The table of subjects has no rows under its header.")
    return sources


def key_of(source: str) -> str:
    """Hash a source, whatever its letter case."""
    composed = unicodedata.normalize("NFC", source.casefold())  # macOS decomposes names
    return hash_fields(composed.encode(errors="replace"))


def _name(row: Row, column: str) -> str | None:
    name = own_name(column, row[column])
    if name and not re.fullmatch(r"[^\W_][\w .+-]*", name):
        raise row.error(f"BIDS allows only letters and digits in a {column}, not {row[column]!r}.")
    return name
