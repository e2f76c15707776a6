"""`scansift screen`."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scansift.cli.options import (
    Jobs,
    Json,
    ModelFile,
    NoCache,
    OutDir,
    Pattern,
    Scheduler,
    Subjects,
)
from scansift.cli.terminal import note, print_table, progress_bar, say
from scansift.errors import ScansiftError
from scansift.findings import OF_HEADS, obstacle

if TYPE_CHECKING:
    from scansift.screening.result import ScreenResult


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH", help="Files, folders or archives; or a results folder."),
    ],
    references: Annotated[
        list[str] | None,
        typer.Option(
            "--reference",
            "-r",
            metavar="PATH",
            help="Good scans, about twenty; may be repeated. Results remember them.",
        ),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the references in this profile.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use the references that --save kept.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="default, belton2021, untrained, isolation-forest, or TOML."
        ),
    ] = None,
    forget_references: Annotated[
        bool,
        typer.Option("--forget-references", help="Go back to the best scans of each protocol."),
    ] = False,
    out: OutDir = None,
    as_json: Json = False,
    model: ModelFile = None,
    pattern: Pattern = None,
    subjects: Subjects = None,
    jobs: Jobs = None,
    no_cache: NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Find the bad scans, and measure how good each is.

    Head scans are judged even alone. References sharpen the verdict, and other scans need them.

    Given a results folder, it screens the scans there and records the verdicts.

    Exits with 0 when done, whether or not a scan was flagged, 1 if some file could not be read,
    and 2 if the call was wrong or no scan was found.

    Example: scansift screen cohort/ --reference good/ --save trial.profile -o results/
    """
    from scansift.api.screening import results_folder, screen, screen_into
    from scansift.cli.rows import deliver

    recorded = results_folder(paths)
    if (pattern or subjects) and (recorded or not out):
        raise ScansiftError("--pattern and --subjects go with scans, and with -o.")
    out = out or (Path(recorded) if recorded else None)
    function = (
        partial(screen_into, out=out, pattern=pattern, subjects=subjects)
        if out
        else partial(screen)
    )
    with progress_bar() as progress, noting_warnings():
        results = function(
            paths,
            references=references or None,
            profile=profile,
            save=save,
            recipe=recipe,
            forget_references=forget_references,
            model=model,
            jobs=jobs,
            cache=not no_cache,
            scheduler=scheduler,
            progress=progress,
        )
    if save:
        note(f"Saved the references to {save}")
    deliver(results, out=out, as_json=as_json, show=partial(_show, table=out is None))


@contextmanager
def noting_warnings() -> Iterator[None]:
    """Print each warning about references as a plain line."""
    from scansift.api.screening import ReferenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("always", ReferenceWarning)
        warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
        yield


def _show(results: Iterable["ScreenResult"], *, table: bool) -> None:
    """Print the rows, the most suspect first, and count the verdicts."""
    if table:
        headers = ["verdict", "score", "threshold", "kind", "path", "reason"]
        print_table(headers, map(_cells, sorted(results, key=_suspicion, reverse=True)))
        say()
    verdicts, faults, kinds = Counter[str](), Counter[str](), Counter[str | None]()
    odd_heads = 0
    for result in results:
        odd_heads += obstacle(result, OF_HEADS) is not None
        verdicts[verdict := _verdict(result)] += 1
        faults[result.fault or ""] += verdict == "flagged"
        kinds[result.kind] += result.flagged is not None
    for title, counts in (("Rows", verdicts), ("Flagged for", +faults)):
        if counts:
            say(f"{title}: {', '.join(f'{n:,} {name}' for name, n in counts.most_common())}.")
    if +kinds:
        say(f"Judged: {_bases(+kinds)}.")
    if odd_heads:
        say(
            f"Held until you decide: {odd_heads:,} whose head is also another subject's, is not "
            "their subject's, or is mirrored. See their reasons."
        )


def _bases(kinds: Mapping[str | None, int]) -> str:
    """Count the scans by what they were compared with."""
    from scansift.screening.groups import GIVEN

    bases = Counter[str]()
    for kind, count in kinds.items():
        found = "alone" if kind is None else "against the best of their class and protocol"
        bases["against your references" if kind and kind.startswith(GIVEN) else found] += count
    return ", ".join(f"{count:,} {basis}" for basis, count in bases.most_common())


def _suspicion(result: "ScreenResult") -> float:
    """Rows that could not be judged come between the flagged and the passed."""
    return 1 if result.score is None or not result.threshold else result.score / result.threshold


def _verdict(result: "ScreenResult") -> str:
    if result.flagged is None:
        return "not judged" if result.label else result.status
    if result.flagged and result.good:
        return "marked good"
    return "flagged" if result.flagged else "passed"


def _cells(result: "ScreenResult") -> list[str | None]:
    figures = (None if each is None else f"{each:.2f}" for each in (result.score, result.threshold))
    # Why a passed scan's class is in doubt is a matter for `scan`.
    is_plain = result.flagged is False and not obstacle(result, OF_HEADS)
    reason = None if is_plain else result.reason
    return [_verdict(result), *figures, result.kind, result.path, reason]
