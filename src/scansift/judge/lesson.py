"""Add examples to a class model, and say how well they were learnt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scansift.judge.metrics import Share
from scansift.judge.taught import Taught
from scansift.records import UNKNOWN, Floats, Status

# An example passes for an old class if the model gave it that class with this much confidence.
PASSES_FOR = 0.7


class Example(NamedTuple):
    """One scan to learn: its class, its slices' vectors, and what to call it in a report."""

    label: str
    vectors: Floats
    path: str


@dataclass(frozen=True)
class Misfit:
    """An example that is unlike the others of its class.

    Attributes:
        resembles: The label that it gets from a model taught all the other examples.
    """

    path: str
    resembles: str


@dataclass(frozen=True)
class ClassReport:
    """How well one class's examples hold together.

    Attributes:
        is_new: Whether the model lacked this class until now.
        recognised: The examples that get their label from a model taught all the others.
            None for a new class with a single example.
        twin: A class that most of a new one's examples passed for, or still do.
    """

    label: str
    is_new: bool
    examples: int
    recognised: Share | None
    misfits: tuple[Misfit, ...]
    twin: str | None


def learn(before: Taught, examples: Sequence[Example]) -> Taught:
    """Return the class model with these examples added."""
    after = before
    for each in examples:
        after = after.learning(each.label, each.vectors)
    return after


def examine(before: Taught, after: Taught, examples: Sequence[Example]) -> ClassReport:
    """Leave each of one class's examples out in turn."""
    label = examples[0].label
    is_new = label not in (*before.labels, UNKNOWN)
    is_alone = is_new and len(examples) == 1
    verdicts = [after.forgetting(each.vectors).decide(each.vectors) for each in examples]
    names = [UNKNOWN if each.status is Status.UNKNOWN else each.closest for each in verdicts]
    recognised = Share.of(name == label for name in names)
    twin = None
    if is_new:
        untaught = (before.decide(each.vectors) for each in examples)
        sure = [each.closest for each in untaught if each.confidence >= PASSES_FOR]
        mistaken = [] if is_alone else [name for name in names if name not in (label, UNKNOWN)]
        twin = _majority(sure, len(examples)) or _majority(mistaken, len(examples))
    pairs = zip(examples, names, strict=True)
    misfits = tuple(Misfit(each.path, name) for each, name in pairs if name not in (label, twin))
    return ClassReport(
        label=label,
        is_new=is_new,
        examples=len(examples),
        recognised=None if is_alone else recognised,
        # An example is odd only where most of the others agree.
        misfits=misfits if recognised.value > 0.5 else (),
        twin=twin,
    )


def _majority(names: Sequence[str], voters: int) -> str | None:
    return next((name for name, votes in Counter(names).items() if votes > voters / 2), None)
