"""Real labelled scans, prepared for training and split into folds."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from scansift.api.labelled import LabelledScan
from scansift.classes import NON_HEAD, proper_label
from scansift.errors import ScanError, ScansiftError
from scansift.prep.sampling import Sample, sample
from scansift.recipe import Slicing
from scansift.records import Floats, Scan
from scansift.runner import Runner

FOLDS = 3


@dataclass(frozen=True, eq=False)
class TrainingExample:
    """One scan to learn from. Phantoms and other body parts are learnt as `non-head`.

    Attributes:
        also: Another label that would be no error.
    """

    scan: Scan
    sample: Sample
    label: str
    study: str
    fold: str
    also: str = ""

    @property
    def right(self) -> frozenset[str]:
        """The labels that would be no error."""
        return frozenset(filter(None, (self.label, self.also)))


def load_examples(
    runner: Runner, scans: Sequence[LabelledScan], settings: Slicing
) -> list[TrainingExample]:
    """Prepare every scan's slices, in the scans' order."""
    folds = assign_folds(scans)
    function, key = partial(sample, settings=settings), f"sample {settings}"
    examples = []
    for each, fold, slices in zip(
        scans, folds, runner.map(function, [each.scan for each in scans], key=key), strict=True
    ):
        if isinstance(slices, ScanError):
            raise each.unreadable(slices)
        label = NON_HEAD if each.atypical else each.row.label
        study, also = each.column("study"), proper_label(each.column("also"))
        examples.append(TrainingExample(each.scan, slices, label, study, fold, also))
    return examples


def assign_folds(scans: Sequence[LabelledScan]) -> list[str]:
    """Give each scan a fold: by the column `fold`, by study or by subject, keeping each whole."""
    subjects = [each.person for each in scans]
    given, studies = ([each.column(name) for each in scans] for name in ("fold", "study"))
    if any(given):
        if not all(given):
            raise ScansiftError(f"Row {scans[given.index('')].row.row} has no fold, but others do.")
        if subject := _subject_in_two(subjects, given):
            raise ScansiftError(f"Subject {subject} lies in two folds. Keep each person in one.")
        return given
    by_study = len(set(studies)) >= FOLDS and not _subject_in_two(subjects, studies)
    groups = studies if by_study else subjects
    if len(set(groups)) < FOLDS:
        raise ScansiftError(
            f"Training needs scans of {FOLDS} people or more, not {len(set(groups))}."
        )
    return split_groups([each.row.label for each in scans], groups, FOLDS)


def _subject_in_two(subjects: Sequence[str], groups: Sequence[str]) -> str | None:
    first: dict[str, str] = {}
    pairs = zip(subjects, groups, strict=True)
    return next((each for each, g in pairs if first.setdefault(each, g) != g), None)


def split_groups(labels: list[str], groups: list[str], count: int) -> list[str]:
    """Assign whole groups to folds, numbered from 0, with much the same mix of labels."""
    can_stratify = max(map(labels.count, set(labels))) >= count
    splitter = (StratifiedGroupKFold if can_stratify else GroupKFold)(count)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Rare classes are usual.
        held_out = [part for _, part in splitter.split(labels, labels, groups)]
    folds = {index: str(fold) for fold, part in enumerate(held_out) for index in part}
    return [folds[index] for index in range(len(labels))]


def study_weights(examples: Sequence[TrainingExample]) -> Floats:
    """Weight examples so that a study's scans of one label count for the root of their number."""
    sizes = Counter((each.label, each.study) for each in examples)
    return np.array([sizes[each.label, each.study] ** -0.5 for each in examples])


def digest(examples: Sequence[TrainingExample]) -> str:
    """Hash all that training sees of these examples."""
    hasher = hashlib.sha256()
    for each in examples:
        hasher.update(f"{each.label}\0{each.study}\0".encode())
        hasher.update(each.sample.training.tobytes())
        hasher.update(each.sample.training_context.tobytes())
    return hasher.hexdigest()
