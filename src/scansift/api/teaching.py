"""Teach a model a new class, or a site's own examples of an old one."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from scansift.api.labelled import LabelledScan, labelled_scans, scans_named
from scansift.api.scanning import StrPath, as_paths, embed_scans, load_model
from scansift.atomic import prepare_folder
from scansift.errors import ScanError, ScansiftError
from scansift.judge.gaussians import Gaussians
from scansift.judge.lesson import ClassReport, Example, examine, learn
from scansift.judge.model import SHIPPED, Model
from scansift.judge.taught import Taught
from scansift.records import UNKNOWN, Embedding
from scansift.runner import Progress, Runner
from scansift.tables.labels import Labelled, proper_label

LONGEST_LABEL = 64


@dataclass(frozen=True)
class Lesson:
    """What `teach` made.

    Attributes:
        classes: A report on each class that was taught.
        left_out: The path of each scan that was not learnt, and why.
    """

    model: Model
    classes: list[ClassReport]
    left_out: dict[str, str]


def teach(
    label: str | None = None,
    paths: StrPath | Iterable[StrPath] = (),
    *,
    labels: StrPath | None = None,
    out: StrPath | None = None,
    model: Model | StrPath | None = None,
    jobs: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Lesson:
    """Make a new model that also knows these examples. Nothing is retrained.

    Args:
        label: A new class, an old one, or `unknown`.
        paths: Its examples: files, folders or archives.
        labels: In place of both, a table of paths and labels, such as the report's corrections,
            or a folder with a subfolder for each class.
        out: Where to write the new model.
        model: The model to build on, which may itself be taught. It is never changed.

    The other arguments are those of `scan`.

    Raises:
        ScansiftError: An example cannot be read, or `out` would replace what is not ours to.

    Example:
        >>> lesson = teach("amyloid-PET", "examples/", out="trial.scansift")
        >>> scan("archive/", model=lesson.model)
    """
    base = load_model(model)
    before = _teachable(base)
    if out is not None:
        _check_out(Path(out), model)
    with (
        _find(label, as_paths(paths), labels, base.labels) as scans,
        Runner(jobs=jobs, cache=cache, scheduler=scheduler, progress=progress) as runner,
    ):
        embeddings = embed_scans(runner, [each.scan for each in scans], base)
        examples, left_out = _sift(scans, embeddings)
    after = learn(before, examples)
    reports = [
        examine(before, after, [each for each in examples if each.label == name])
        for name in sorted({each.label for each in examples})
    ]
    lesson = Lesson(replace(base, classes=after), reports, left_out)
    if out is not None:
        lesson.model.save(out)
    return lesson


def _teachable(model: Model) -> Taught:
    if isinstance(model.classes, Taught):
        return model.classes
    if isinstance(model.classes, Gaussians):
        return Taught.upon(model.classes)
    raise ScansiftError(
        f"A model of the recipe {model.recipe.name} learns only by training. "
        "Teach one whose classes.kind is gaussians, such as the shipped one."
    )


def _check_out(out: Path, model: Model | StrPath | None) -> None:
    """Replace only another model file, so that a slip of `-o` costs no scan or table."""
    prepare_folder(out.parent)
    if not out.exists():
        return
    bases = [SHIPPED] if model is None or isinstance(model, Model) else [SHIPPED, model]
    if any(map(out.samefile, bases)):
        raise ScansiftError(f"{out} is a base model, which is never changed. Name a new file.")
    try:
        Model.load(out)
    except ScansiftError as error:
        raise ScansiftError(f"{out} exists and is no scansift model. Name a new file.") from error


def _find(
    label: str | None, paths: list[str], table: StrPath | None, classes: Sequence[str]
) -> AbstractContextManager[list[LabelledScan]]:
    if table is not None and label is None and not paths:
        return labelled_scans(Path(table), classes)
    if table is not None or label is None or not paths:
        raise ScansiftError("Give either a label and then its scans, or a table of labels.")
    name = proper_label(label, classes)
    return scans_named([Labelled(Path(path), name, None, 0, {}) for path in paths])


def _sift(
    scans: Sequence[LabelledScan], embeddings: Iterable[Embedding | ScanError]
) -> tuple[list[Example], dict[str, str]]:
    """Part the examples from the scans that would add nothing."""
    examples: dict[bytes, Example] = {}
    left_out = {}
    for each, embedding in zip(scans, embeddings, strict=True):
        if isinstance(embedding, ScanError):
            raise each.unreadable(embedding)
        this = Example(_checked(each.row.label), embedding.vectors, each.scan.path)
        if embedding.unfit:
            left_out[this.path] = f"{embedding.unfit} Such an image is always {UNKNOWN}."
        elif (first := examples.setdefault(this.vectors.tobytes(), this)).label != this.label:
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


def _checked(label: str) -> str:
    """A path given in a label's place would put a name, perhaps a patient's, into the model."""
    is_path = any(mark in label for mark in "./\\") and os.path.lexists(label)
    if is_path or not 0 < len(label) <= LONGEST_LABEL or not label.isprintable():
        raise ScansiftError(
            f"{label!r} is no label. Name the class, in up to {LONGEST_LABEL} printable "
            "characters, as in: scansift teach amyloid-PET examples/ -o trial.scansift"
        )
    return label
