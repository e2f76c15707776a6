"""Add examples to a model, and cross-validate them to say how far it can then be trusted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scansift.classes import CLASSES, CORE
from scansift.judge.classifier import Example
from scansift.judge.metrics import Share
from scansift.judge.model import Model
from scansift.judge.rows import predict
from scansift.prediction import Prediction
from scansift.records import UNKNOWN, Status

# An example passes for an old class if the model gave it that class with this much confidence.
PASSES_FOR = 0.7
FOLDS = 10
MANY, FOLDS_OF_MANY = 500, 3  # Each fold is another fit.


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
    """How consistent one class's examples are.

    Attributes:
        is_new: Whether the model lacked this class until now.
        recognised: The examples that get their label from a model taught the others. None for a
            new class with a single example.
        trusted: Those that are then `ok`, too.
        confused_with: A class of head scan that most of a new one's examples pass for.
    """

    label: str
    is_new: bool
    examples: int
    recognised: Share | None
    trusted: Share | None
    misfits: tuple[Misfit, ...]
    confused_with: str | None

    def warnings(self) -> Iterator[str]:
        """Say what is wrong with the examples, if anything is."""
        label = self.label
        for each in self.misfits:
            yield (
                f"{each.path} does not fit the other examples of {label}: without it, the model "
                f"calls it {each.resembles}. If it is no {label}, teach again without it."
            )
        if old := self.confused_with:
            yield (
                f"{label} cannot be told from {old} reliably, since its examples pass for {old}. "
                f"Expect mix-ups between the two. If they are {old}, teach them as that."
            )
        elif self.recognised and self.recognised.value <= 0.5 and self.is_new:
            yield f"The examples of {label} do not hold together. Check them, and add more."


def learn(model: Model, examples: Sequence[Example], forget: Sequence[Example] = ()) -> Model:
    """Return a model that also knows these scans. One that it knew takes its new label."""
    return Model(model.recipe, model.encoder, model.classifier.taught(examples, forget))


def supersedes(model: Model, earlier: Model) -> bool:
    """Say whether a model is built on the same training, and knows all that another was taught."""
    knows_all = earlier.classifier.example_keys <= model.classifier.example_keys
    return model.digest == earlier.digest and knows_all


def class_reports(model: Model, examples: Sequence[Example]) -> list[ClassReport]:
    """Report on each class, judging each example by a model taught all or most of the others."""
    ordered = sorted(examples, key=lambda each: each.label)
    judged: dict[str, list[tuple[Example, Prediction]]] = {each.label: [] for each in ordered}
    folds = min(len(ordered), FOLDS) if len(ordered) < MANY else FOLDS_OF_MANY
    for fold in range(folds):
        held_out = ordered[fold::folds]
        others = [each for index, each in enumerate(ordered) if index % folds != fold]
        fold_model = learn(model, others, forget=held_out)
        for each in held_out:
            judged[each.label].append((each, predict(each.embedding, fold_model)))
    return [_report(model, label, pairs) for label, pairs in judged.items()]


def _report(before: Model, label: str, judged: list[tuple[Example, Prediction]]) -> ClassReport:
    is_new = label not in (*before.labels, UNKNOWN)
    is_alone = is_new and len(judged) == 1
    recognised = Share.of(each.label == label for _, each in judged)
    trusted = Share.of(p.label == label and p.status is not Status.REVIEW for _, p in judged)
    missed = [Misfit(each.path, p.label) for each, p in judged if p.label != label]
    confused_with = None
    if is_new:
        untaught = (predict(each.embedding, before) for each, _ in judged)
        sure = [each.closest for each in untaught if each.confidence >= PASSES_FOR]
        mistaken = [] if is_alone else [each.resembles for each in missed]
        confused_with = _majority(sure, len(judged)) or _majority(mistaken, len(judged))
    misfits = tuple(each for each in missed if each.resembles != confused_with)
    return ClassReport(
        label=label,
        is_new=is_new,
        examples=len(judged),
        recognised=None if is_alone else recognised,
        trusted=None if is_alone else trusted,
        # An example is odd only where most of the others agree.
        misfits=misfits if recognised.value > 0.5 else (),
        confused_with=confused_with,
    )


def _majority(labels: Sequence[str], voters: int) -> str | None:
    """Return the label of over half the voters, unless it holds many kinds, as `map` does."""
    votes = Counter(label for label in labels if label not in CLASSES or label in CORE)
    return next((label for label, count in votes.items() if count > voters / 2), None)
