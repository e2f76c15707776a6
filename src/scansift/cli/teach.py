"""`scansift teach`: a new class, or more examples of an old one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scansift.cli.options import Jobs, ModelFile, NoCache, OutFile, Scheduler
from scansift.cli.terminal import note, print_table, progress_bar, say

if TYPE_CHECKING:
    from scansift.api.teaching import Change
    from scansift.judge.teaching import ClassReport


def command(
    out: OutFile,
    label: Annotated[
        str | None, typer.Argument(metavar="LABEL", help="A new class, an old one, or unknown.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Its examples: files, folders or archives."),
    ] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            metavar="RESULTS|TABLE", help="The decisions in results, or paths and labels."
        ),
    ] = None,
    model: ModelFile = None,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Say which scans there would change class.")
    ] = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Learn a new class, or a site's own scans of an old one, from a few examples.

    Writes a new model file, to give as --model to any command, this one too.

    Example: scansift teach amyloid-PET examples/ -o trial.scansift
    """
    from scansift.api.teaching import teach

    with progress_bar() as progress:
        lesson = teach(
            label,
            paths or (),
            labels=labels,
            out=out,
            model=model,
            results=results,
            jobs=jobs,
            cache=not no_cache,
            scheduler=scheduler,
            progress=progress,
        )
    headers = ["class", "", "examples", "recognised when left out", "of those, ok"]
    print_table(headers, map(_cells, lesson.classes))
    for path, reason in lesson.left_out.items():
        note(f"Left out {path}. {reason}")
    for warning in (each for report in lesson.classes for each in report.warnings()):
        note(f"Warning: {warning}")
    if lesson.changes is not None:
        _print_changes(lesson.changes)
    say(f"Wrote {out}. Use it with --model.")


def _cells(report: "ClassReport") -> list[object]:
    recognised = "{} of {}".format(*report.recognised) if report.recognised else "untested"
    age, trusted = (
        "new" if report.is_new else "known",
        report.trusted.hits if report.trusted else "",
    )
    return [report.label, age, report.examples, recognised, trusted]


def _print_changes(changes: "list[Change]") -> None:
    say(f"Scans in the results that would change class: {len(changes)}")
    if changes:
        print_table(["path", "from", "to"], changes)
