"""Move a results folder to this release's network, with its decisions and its lesson."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace

from scansift.api.labelled import labelled_scans
from scansift.api.teaching import usable_examples
from scansift.catalogue import Catalogue, models, reopen, rows
from scansift.catalogue.recording import ENTRIES_AT_ONCE, embed_scans
from scansift.errors import ScansiftError
from scansift.judge.head_classifier import HeadClassifier
from scansift.judge.model import Model
from scansift.judge.teaching import learn
from scansift.records import UNKNOWN, Embedding, Scan
from scansift.runner import Runner

STAGE = "Moving to the new network"

_log = logging.getLogger(__name__)


def upgraded_model(runner: Runner, catalogue: Catalogue, given: Model | None = None) -> Model:
    """Choose the model as `choose_model` does, but move on from an earlier release's shipped one.

    The scans that it judged are read again, once, and a lesson on it is taught again. A model that
    the user gave stays. A scan keeps its row if it is out of reach, or the model lacks its class.
    """
    model, settings = models.choose_model(catalogue, given), catalogue.settings
    if catalogue.folder is None or settings.base_model:
        return model
    shipped = models.stored_model(catalogue, None)
    if settings.shipped == shipped.version:
        return model
    former = [*models.FORMERLY_SHIPPED, settings.shipped]
    if model.digest != shipped.digest:
        former.append(model.version)
        try:
            model = _taught_again(runner, catalogue, model, shipped)
        except ScansiftError as error:
            _log.warning("These results keep the lesson on their earlier network. %s", error)
            return model
    numbers = catalogue.db.column(
        "SELECT number FROM rows WHERE state = 'present'"
        " AND model IN (SELECT value FROM json_each(?))"
        " AND label IN (SELECT value FROM json_each(?)) ORDER BY origin",
        [json.dumps(former), json.dumps([*model.labels, UNKNOWN])],
    )
    changed = 0
    for start in range(0, len(numbers), ENTRIES_AT_ONCE):
        runner.progress(STAGE, start, len(numbers))
        changed += _read_again(runner, catalogue, model, numbers[start : start + ENTRIES_AT_ONCE])
    with catalogue.db.transaction():
        in_use = models.keep_lesson(catalogue, model) if model.classifier.example_keys else None
        catalogue.update_settings(model=in_use, shipped=shipped.version)
    if numbers:
        _log.warning(
            "These results now use this release's network. Scans that nobody had decided on and "
            "that changed class: %s.",
            f"{changed:,}",
        )
    return model


def _taught_again(runner: Runner, catalogue: Catalogue, lesson: Model, shipped: Model) -> Model:
    """Teach the shipped model the folder's decisions on the classes that the lesson had."""
    assert catalogue.folder is not None
    assert isinstance(lesson.classifier, HeadClassifier)
    with labelled_scans(catalogue.folder, runner=runner, model=shipped) as decided:
        scans = [each for each in decided if each.row.label in lesson.classifier.taught_labels]
        return learn(shipped, usable_examples(runner, scans, shipped)[0]) if scans else shipped


def _read_again(runner: Runner, catalogue: Catalogue, model: Model, numbers: Sequence[int]) -> int:
    """Read and judge these rows' scans, and return how many of them now show another class."""
    before = list(catalogue.numbered(numbers, scans=True))
    with reopen(before, runner) as scans:
        pairs = [(row, it) for row, it in zip(before, scans, strict=True) if isinstance(it, Scan)]
        read = list(embed_scans(runner, [scan for _, scan in pairs], model))
    with catalogue.db.transaction():
        for (row, _), embedding in zip(pairs, read, strict=True):
            if isinstance(embedding, Embedding) and row.number:
                now = replace(row, embedding=embedding)
                rows.store_reading(catalogue.db, row.number, now, model.digest)
        models.judge_again(catalogue, model, numbers)
        catalogue.db.add_step("scan")
    after = catalogue.numbered(numbers)
    return sum(old.label != new.label for old, new in zip(before, after, strict=True))
