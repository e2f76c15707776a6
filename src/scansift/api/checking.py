"""Hold the visits in a results folder to a protocol."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from scansift.atomic import atomic_write, claim
from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.outputs import check as checking
from scansift.outputs.check import Cell, check_visits, stored_rows
from scansift.outputs.check_files import PAGE, claim_file, write_cells
from scansift.outputs.protocol import Protocol
from scansift.outputs.views import publish_report
from scansift.results_folder import open_results

StrPath = str | os.PathLike[str]

_log = logging.getLogger(__name__)

_GIVE_ONE = "Give either --require, such as T1w,FLAIR, or --protocol FILE. --draft FILE writes one."


def check(
    results: StrPath,
    *,
    require: str | Iterable[str] | None = None,
    protocol: Protocol | StrPath | None = None,
    site: str | None = None,
    out: StrPath | None = None,
) -> list[Cell]:
    """Say, for each visit and required class, whether there is a scan that can be used.

    Args:
        results: A folder that `scan -o` wrote. It remembers the protocol for later calls.
        require: The classes that every visit must have. It checks no limits.
        protocol: In their place, a protocol or its file, which can also set visits and limits.
        site: Keep to this site.
        out: A `.csv` for all the rows, an `.xlsx` for the queries to send to the sites, or an
            `.html` that sums up the cohort. That alone needs no protocol.

    Raises:
        ScansiftError: The protocol is faulty, there is no visit, or `out` holds something else.

    Example:
        >>> gaps = [row for row in check("results/", require="T1w,FLAIR") if row.state != "present"]
    """
    file = None if protocol is None or isinstance(protocol, Protocol) else Path(protocol)
    given = _protocol(require, protocol)
    with open_results(results) as catalogue:
        remembered = Protocol.remembered(catalogue)
        wanted, is_page = given or remembered, Path(out or "").suffix.lower() == PAGE
        if not (wanted or is_page):
            raise ScansiftError(_GIVE_ONE)
        if out is not None:
            claim_file(Path(out), [file])
        wanted = wanted and wanted.spelled_as(catalogue.classes())
        rows = list(stored_rows(catalogue))
        cells = check_visits(rows, wanted)
        if not cells:
            raise ScansiftError(
                f"{results} holds no visit, or the protocol requires no class of any."
            )
        if site is not None:
            cells = _of_site(cells, site)
            rows = [row for row in rows if (row.site or "").casefold() == site.casefold()]
        if wanted and not catalogue.is_read_only:
            _remember(wanted, remembered, catalogue, keeps_limits=require is not None)
        if out is not None:
            write_cells(cells, Path(out), catalogue, rows, wanted.limits if wanted else {})
    return cells


def draft_protocol(results: StrPath, out: StrPath | None = None) -> Protocol:
    """Draft a protocol from what most visits have, and write it to a new file if one is given."""
    with open_results(results) as catalogue:
        protocol = checking.draft_protocol(stored_rows(catalogue))
    if not protocol.require:
        raise ScansiftError("No class is in most visits, so none can be drafted. Give --require.")
    if out is not None:
        with atomic_write(claim(out)) as temporary:
            temporary.write_text(protocol.toml(), encoding="utf-8", errors="replace")
    return protocol


def _remember(
    protocol: Protocol, earlier: Protocol | None, catalogue: Catalogue, *, keeps_limits: bool
) -> None:
    """A quick look with `--require` must not let off-protocol scans into the next export."""
    if keeps_limits and earlier and earlier.limits:
        protocol = msgspec.structs.replace(protocol, limits=earlier.limits)
        _log.warning("This check has no limits. Those of the last protocol still hold for exports.")
    if protocol != earlier:
        protocol.remember(catalogue)
        publish_report(catalogue)


def _protocol(
    require: str | Iterable[str] | None, protocol: Protocol | StrPath | None
) -> Protocol | None:
    if require is None:
        return protocol if isinstance(protocol, Protocol | None) else Protocol.load(protocol)
    if protocol is not None:
        raise ScansiftError(_GIVE_ONE)
    return Protocol.requiring(require)


def _of_site(cells: list[Cell], site: str) -> list[Cell]:
    if own := [cell for cell in cells if cell.site and cell.site.casefold() == site.casefold()]:
        return own
    sites = ", ".join(dict.fromkeys(cell.site for cell in cells if cell.site))
    hint = f"The sites are: {sites}." if sites else "Sites come from --pattern or --subjects."
    raise ScansiftError(f"There is no site {site!r}. {hint}")
