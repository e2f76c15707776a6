"""Teach a model a new class, or a site's own examples of an old one."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scansift.api.arguments import Input, Inputs, StrPath, as_paths, load_model
from scansift.api.labelled import LabelledScan, labelled_scans, scans_given
from scansift.atomic import claim
from scansift.catalogue.models import predictions
from scansift.catalogue.recording import embed_scans
from scansift.classes import proper_label
from scansift.errors import ScanError, ScansiftError
from scansift.judge.acquisition_kind import AcquisitionKind
from scansift.judge.classifier import Example
from scansift.judge.model import SHIPPED, Model
from scansift.judge.teaching import ClassReport, class_reports, learn, supersedes
from scansift.records import Status
from scansift.results_folder import is_results_folder, open_results
from scansift.runner import Progress, Runner
from scansift.tables.cells import Table

LONGEST_LABEL = 64


class Change(NamedTuple):
    """A scan whose label the lesson would change."""

    path: str
    before: str
    after: str


@dataclass(frozen=True)
class Lesson:
    """The result of `teach`: the new model, and reports on its examples.

    Attributes:
        classes: A report on each class that was taught.
        left_out: The path of each scan that was not learnt, and why.
        changes: The scans of `results` that would change class. None without results.
        settled, unsettled: How many of them would become `ok`, and would cease to be.
    """

    model: Model
    classes: list[ClassReport]
    left_out: dict[str, str]
    changes: list[Change] | None = None
    settled: int = 0
    unsettled: int = 0


def teach(
    label: str | None = None,
    paths: Inputs = (),
    *,
    labels: Table | None = None,
    out: StrPath | None = None,
    model: Model | StrPath | None = None,
    results: StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Lesson:
    """Make a new model that also knows these examples. Nothing is retrained.

    Args:
        label: A new class, an old one, or `unknown`.
        paths: Its examples: files, folders, archives or images in memory.
        labels: In place of both: a results folder, whose decisions are learnt; a table of paths
            and labels; or a folder with a subfolder for each class.
        out: Where to write the new model. An earlier one there is replaced only by one that
            knows all of its examples.
        model: The model to build on, which may itself be taught. It is never changed.
        results: A results folder to try the lesson on, which is not changed. By default, `labels`.

    The other arguments are those of `scan`.

    Raises:
        ScansiftError: The model cannot be taught, an example cannot be read, or `out` would
            replace a file that must be kept.

    Example:
        >>> lesson = teach("amyloid-PET", "examples/", out="trial.scansift")
        >>> scan("archive/", model=lesson.model)
    """
    base = load_model(model)
    if refusal := base.classifier.why_unteachable:
        raise ScansiftError(refusal)
    if out is not None:
        bases = [SHIPPED, None if isinstance(model, Model) else model]
        claim(out, inputs=bases, ours=_is_model)
    with (
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
        _find(runner, label, as_paths(paths), labels, base) as scans,
    ):
        examples, left_out = usable_examples(runner, scans, base)
    taught = learn(base, examples)
    if results is None and isinstance(labels, str | os.PathLike) and is_results_folder(labels):
        results = labels
    effects = () if results is None else _effects(results, taught)
    if out is not None:
        claim(out, ours=lambda earlier: supersedes(taught, Model.load(earlier)))
        taught.save(out)
    return Lesson(taught, class_reports(base, examples), left_out, *effects)


def _is_model(file: Path) -> bool:
    try:
        return bool(Model.load(file))
    except ScansiftError:
        return False


def _effects(results: StrPath, model: Model) -> tuple[list[Change], int, int]:
    """Judge again, from what is stored, each scan on which no person has decided."""
    changes, settled, unsettled = [], 0, 0
    with open_results(results) as catalogue:
        for row, guess in predictions(catalogue, model):
            if row.reviewed or not (row.label and guess.label):
                continue
            if row.label != guess.label:
                changes.append(Change(row.path, row.label, guess.label))
            was_ok, is_ok = ((each.status is Status.OK) for each in (row.guess or row, guess))
            settled, unsettled = settled + (is_ok > was_ok), unsettled + (is_ok < was_ok)
    return changes, settled, unsettled


def _find(
    runner: Runner, label: str | None, inputs: list[Input], table: Table | None, model: Model
) -> AbstractContextManager[list[LabelledScan]]:
    if table is not None and label is None and not inputs:
        return labelled_scans(table, model.labels, runner=runner, model=model)
    if table is not None or label is None or not inputs:
        raise ScansiftError("Give either a label and then its scans, or a table of labels.")
    return scans_given(proper_label(label, model.labels), inputs, runner=runner)


def usable_examples(
    runner: Runner, scans: Sequence[LabelledScan], model: Model
) -> tuple[list[Example], dict[str, str]]:
    """Return the examples, and why each scan that would add nothing is left out."""
    examples: dict[bytes, Example] = {}
    left_out = {}
    read = embed_scans(runner, [each.scan for each in scans if not each.embedding], model)
    for each in scans:
        embedding = each.embedding or next(read)
        if isinstance(embedding, ScanError):
            raise each.unreadable(embedding)
        acquisition = AcquisitionKind.of(each.scan.header)
        this = Example(_checked_label(each.row.label), embedding, acquisition, each.scan.path)
        if embedding.unfit:
            left_out[this.path] = f"{embedding.unfit} No lesson changes the label of such an image."
        elif (first := examples.setdefault(embedding.vectors.tobytes(), this)).label != this.label:
            raise ScansiftError(
                f"{first.path} and {this.path} show the same image, but are labelled "
                f"{first.label} and {this.label}. Keep one."
            )
        elif first is not this:
            left_out[this.path] = f"It shows the same image as {first.path}."
    if not examples:
        path, reason = next(iter(left_out.items()))
        raise ScansiftError(f"Nothing can be learnt from {path}. {reason}")
    return list(examples.values()), left_out


def _checked_label(label: str) -> str:
    """Refuse what is no label. A path in its place could put a patient's name into the model."""
    is_path = any(mark in label for mark in "./\\") and os.path.lexists(label)
    if is_path or not 0 < len(label) <= LONGEST_LABEL or not label.isprintable():
        raise ScansiftError(
            f"{label!r} is no label. Name the class, in up to {LONGEST_LABEL} printable "
            "characters, as in: scansift teach amyloid-PET examples/ -o trial.scansift"
        )
    return label
