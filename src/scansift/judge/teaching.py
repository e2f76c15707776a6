"""Add examples to a model, and say how far the lesson can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from scansift.classes import CLASSES, CORE
from scansift.errors import ScansiftError
from scansift.judge.format1.gaussians import Gaussians
from scansift.judge.format1.taught import Taught
from scansift.judge.labeller import Labeller
from scansift.judge.lessons import Example, Lessons
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.rows import decide
from scansift.judge.signature import Signature
from scansift.records import UNKNOWN, Embedding, Status
from scansift.verdict import Verdict

# An example passes for an old class if the model gave it that class with this much confidence.
PASSES_FOR = 0.7
FOLDS = 10
MANY, FOLDS_OF_MANY = 500, 3  # Each fold is another fit.


class Specimen(NamedTuple):
    """One scan to learn, and what to call it in a report."""

    label: str
    embedding: Embedding
    signature: Signature
    path: str


@dataclass(frozen=True)
class Misfit:
    """An example that is unlike the others of its class.

    Attributes:
        resembles: The label that it gets from a model that was not taught it.
    """

    path: str
    resembles: str


@dataclass(frozen=True)
class ClassReport:
    """How well one class's examples hold together.

    Attributes:
        is_new: Whether the model lacked this class until now.
        recognised: The examples that get their label from a model taught the others. None for a
            new class with a single example.
        trusted: Those that are then `ok`, too.
        twin: A class of head scan that most of a new one's examples passed for, or still do.
    """

    label: str
    is_new: bool
    examples: int
    recognised: Share | None
    trusted: Share | None
    misfits: tuple[Misfit, ...]
    twin: str | None


def check_teachable(model: Model) -> None:
    """Refuse a model of one of the papers' recipes."""
    if not isinstance(model.classes, Labeller | Gaussians | Taught):
        raise ScansiftError(
            f"A model of the recipe {model.recipe.name} learns only by training. "
            "Teach one whose classes.kind is head, such as the shipped one."
        )


def learn(model: Model, specimens: Sequence[Specimen], forget: Sequence[Specimen] = ()) -> Model:
    """Return a model that also knows these scans. One that it knew takes its new label."""
    classes = model.classes
    if isinstance(classes, Labeller):
        return replace(model, classes=_with_lessons(classes, specimens, forget))
    check_teachable(model)
    assert isinstance(classes, Gaussians | Taught)
    taught = classes if isinstance(classes, Taught) else Taught.upon(classes)
    taught = taught.forgetting([each.embedding.vectors for each in (*specimens, *forget)])
    examples = [(each.label, each.embedding.vectors) for each in specimens]
    return replace(model, classes=taught.learning(examples))


def _with_lessons(
    labeller: Labeller, specimens: Sequence[Specimen], forget: Sequence[Specimen]
) -> Labeller:
    earlier = labeller.lessons.taught() if labeller.lessons else []
    added = [Example(it.label, labeller.likeness(it.embedding, it.signature)) for it in specimens]
    examples = {each.likeness.point.astype("f2").tobytes(): each for each in (*earlier, *added)}
    for each in forget:
        examples.pop(each.embedding.features.tobytes(), None)
    lessons = Lessons.fit(labeller.bank, list(examples.values())) if examples else None
    return replace(labeller, lessons=lessons)


def supersedes(model: Model, earlier: Model) -> bool:
    """Tell whether a model is built on the same training, and knows all that another was taught."""
    return model.digest == earlier.digest and examples_of(earlier) <= examples_of(model)


def examples_of(model: Model) -> set[bytes]:
    """Name each example that a model was taught."""
    classes = model.classes
    lessons = classes.lessons if isinstance(classes, Labeller) else classes
    return (
        {each.tobytes() for each in lessons.examples}
        if isinstance(lessons, Lessons | Taught)
        else set()
    )


def examine(model: Model, specimens: Sequence[Specimen]) -> list[ClassReport]:
    """Judge each example by a model that was taught the others, or most of them."""
    ordered = sorted(specimens, key=lambda each: each.label)
    judged: dict[str, list[tuple[Specimen, Verdict]]] = {each.label: [] for each in ordered}
    folds = min(len(ordered), FOLDS) if len(ordered) < MANY else FOLDS_OF_MANY
    for fold in range(folds):
        left_out = ordered[fold::folds]
        others = [each for index, each in enumerate(ordered) if index % folds != fold]
        blind = learn(model, others, forget=left_out)
        for each in left_out:
            judged[each.label].append((each, decide(each.embedding, blind)))
    return [_report(model, label, pairs) for label, pairs in judged.items()]


def _report(before: Model, label: str, judged: list[tuple[Specimen, Verdict]]) -> ClassReport:
    is_new = label not in (*before.labels, UNKNOWN)
    is_alone = is_new and len(judged) == 1
    names = [UNKNOWN if v.status is Status.UNKNOWN else v.closest for _, v in judged]
    recognised = Share.of(name == label for name in names)
    trusted = Share.of(
        name == label and verdict.status is not Status.REVIEW
        for name, (_, verdict) in zip(names, judged, strict=True)
    )
    twin = None
    if is_new:
        untaught = (decide(each.embedding, before) for each, _ in judged)
        sure = [each.closest for each in untaught if each.confidence >= PASSES_FOR]
        mistaken = [] if is_alone else [name for name in names if name != label]
        twin = _majority(sure, len(judged)) or _majority(mistaken, len(judged))
    pairs = zip(judged, names, strict=True)
    misfits = tuple(Misfit(e.path, name) for (e, _), name in pairs if name not in (label, twin))
    return ClassReport(
        label=label,
        is_new=is_new,
        examples=len(judged),
        recognised=None if is_alone else recognised,
        trusted=None if is_alone else trusted,
        # An example is odd only where most of the others agree.
        misfits=misfits if recognised.value > 0.5 else (),
        twin=twin,
    )


def _majority(names: Sequence[str], voters: int) -> str | None:
    """A label such as `non-head` or `map` holds many kinds, so it is no twin of one of them."""
    votes = Counter(name for name in names if name not in CLASSES or name in CORE)
    return next((name for name, count in votes.items() if count > voters / 2), None)
