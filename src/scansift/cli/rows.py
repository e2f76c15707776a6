"""Deliver a command's rows: as files, as JSON, or as a table and a summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import typer

from scansift.api.scanning import Recorded, Results
from scansift.cli.terminal import note, print_table, say
from scansift.errors import ScansiftError
from scansift.outputs.table import json_line
from scansift.outputs.views import publish
from scansift.records import Result, Status
from scansift.results_folder import open_results


def show_scans(results: Iterable[Result], *, table: bool = True) -> None:
    """Print a line for each row, then the counts."""
    if table:
        headers = ["status", "label", "confidence", "size", "path", "reason"]
        print_table(headers, map(_cells, results))
        say()
    say(summary(results))


def summary(results: Iterable[Result]) -> str:
    """Count the rows by status and the scans by label."""
    statuses: Counter[Status] = Counter()
    labels: Counter[str] = Counter()
    duplicates = 0
    for result in results:
        statuses[result.status] += 1
        labels.update([result.label] if result.label else [])
        duplicates += result.duplicate_of is not None
    lines = [f"Rows: {_counted((each, statuses[each]) for each in Status if statuses[each])}."]
    if labels:
        lines.append(f"Labels: {_counted(labels.most_common())}.")
    if duplicates:
        lines.append(f"Duplicates: {duplicates:,}.")
    if isinstance(results, Results | Recorded) and results.ignored:
        kinds = (f"{kind} ({count:,})" for kind, count in results.ignored.most_common())
        lines.append(f"Files without a row: {', '.join(kinds)}.")
    return "\n".join(lines)


def deliver(
    results: Sequence[Result] | Recorded,
    *,
    out: Path | None,
    as_json: bool,
    show: Callable[[Any], None] = show_scans,
) -> NoReturn:
    """Give the rows in the forms that were asked for, and exit with the code that they call for.

    Args:
        out: A results folder to add them to, unless they are recorded already.
    """
    if out and results and not isinstance(results, Recorded):
        with open_results(out, "create") as catalogue:
            catalogue.add(results)
            publish(catalogue)
    if not as_json and results:
        show(results)
    statuses = set()
    for result in results:
        statuses.add(result.status)
        if as_json:
            typer.echo(json_line(result))
    for notice in results.notices if isinstance(results, Results | Recorded) else ():
        say(notice, err=as_json)
    if out and results:
        note(f"Wrote results.csv, results.jsonl and report.html to {out}")

    if statuses <= {Status.SKIPPED}:
        raise ScansiftError("No scan found. Give a scan, or a folder or archive that holds some.")
    raise typer.Exit(1 if Status.ERROR in statuses else 0)


def _cells(result: Result) -> list[str | None]:
    confidence = None if result.confidence is None else f"{result.confidence:.2f}"
    size = [*(result.shape or ()), *([result.volumes] if (result.volumes or 1) > 1 else [])]
    duplicate = result.duplicate_of and f"Same voxels as {result.duplicate_of}."
    variants = f"Variant: {', '.join(result.variants)}." if result.variants else None
    reason = " ".join(filter(None, [result.reason, variants, duplicate]))
    return [result.status, result.label, confidence, "x".join(map(str, size)), result.path, reason]


def _counted(counts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts)
