"""The models of a results folder. Each is kept in the folder, so that the folder can be moved."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from scansift.catalogue import rows
from scansift.catalogue.agent_order import order_finder
from scansift.catalogue.store import Catalogue
from scansift.classes import T1, T1_POST
from scansift.errors import ScansiftError
from scansift.judge.model import Model
from scansift.judge.rows import judge
from scansift.records import UNKNOWN, Result

GIVEN = "models"
TAUGHT = "lessons"
FORMERLY_SHIPPED = ("0.1.0", "shipped-a914eaf2")
"""What rows give as their model if the shipped one of those two releases judged them."""

_log = logging.getLogger(__name__)


def model_in_use(catalogue: Catalogue) -> Model:
    """Return the model that the folder was last given or taught, or else the shipped one."""
    return stored_model(catalogue, catalogue.settings.model)


def stored_model(catalogue: Catalogue, version: str | None) -> Model:
    """Return one of the folder's models by its version, or with None the shipped one."""
    if version is None or catalogue.folder is None:
        return _load(None, None)
    file = catalogue.folder / catalogue.settings.models[version]
    if not file.is_file():
        raise ScansiftError(
            f"These results use the model {file}, which is gone. Give it again with --model, or "
            "give --model shipped."
        )
    return _load(file.absolute(), version)


def choose_model(catalogue: Catalogue, given: Model | None) -> Model:
    """Return the model for this command. One that was given is kept for later commands."""
    if given is None:
        return model_in_use(catalogue)
    if catalogue.folder:
        earlier, version = catalogue.settings, None
        if given.version != _load(None, None).version:
            version = _keep(catalogue, given, f"{GIVEN}/{given.version}.scansift")
        if version != earlier.model:
            catalogue.update_settings(model=version, base_model=version)
            if earlier.model not in (None, earlier.base_model):
                _log.warning("The model that was taught in the review is no longer used.")
    return given


def predictions(
    catalogue: Catalogue, model: Model, numbers: Sequence[int] | None = None
) -> Iterator[tuple[Result, Result]]:
    """Yield each row that this model's network read, and the row that the model would give."""
    wanted = catalogue.numbers() if numbers is None else numbers
    pixels_only = dict(
        catalogue.db.run(
            "SELECT number, pixels_only FROM json_each(?) AS wanted"
            " CROSS JOIN rows ON rows.number = wanted.value JOIN readings USING (number)"
            " WHERE counts AND network = ? ORDER BY wanted.key",
            [json.dumps(list(wanted)), model.digest],
        )
    )
    order_of = order_finder(catalogue.db)
    for row in catalogue.numbered([*pixels_only], scans=True, embeddings=True):
        if row.scan and row.embedding:
            guess = judge(row.scan, row.embedding, model, pixels_only=pixels_only[row.number])
            if guess.label in (T1, T1_POST) and not pixels_only[row.number]:
                guess = judge(row.scan, row.embedding, model, order=order_of(row.scan))
            yield row, replace(guess, model=model.version)


def use_lesson(catalogue: Catalogue, taught: Model) -> tuple[int, Path]:
    """Judge the scans again with a model that was taught here. Return the step, and its file.

    A scan is left alone if the lesson lacks its class, or its model is not at hand for an undo.
    """
    assert catalogue.folder is not None
    folder, db = catalogue.folder, catalogue.db
    with db.transaction():
        settings = catalogue.settings
        at_hand = {v: v for v, file in settings.models.items() if (folder / file).is_file()}
        at_hand |= {_load(None, None).version: ""}
        known, earlier = {*taught.labels, UNKNOWN}, defaultdict(list)
        for number, version, label in db.run(
            "SELECT number, model, label FROM rows JOIN readings USING (number)"
            " WHERE counts AND network = ?",
            [taught.digest],
        ):
            if version == settings.model or (version in at_hand and label in known):
                earlier[at_hand[version]].append(number)
        if not earlier:
            raise ScansiftError(
                "The model that judged these scans is not at hand, so it cannot be taught. Scan "
                "them into these results again, with --model if it was yours. Your decisions stay."
            )
        keep_lesson(catalogue, taught)
        judge_again(catalogue, taught, [number for own in earlier.values() for number in own])
        catalogue.update_settings(model=taught.version)
        step, before = db.add_step("teach"), json.dumps([settings.model, earlier])
        insert = "INSERT INTO decisions (step, field, before, after) VALUES (?, 'model', ?, ?)"
        db.run(insert, [step, before, taught.version])
    return step, folder / catalogue.settings.models[taught.version]


def undo_lesson(catalogue: Catalogue, step: int) -> bool:
    """Give the scans back to the models that judged them. Return False if the step is no lesson.

    Raises:
        ScansiftError: The results have gone over to another model since.
    """
    db = catalogue.db
    with db.transaction():
        select = (
            "SELECT before, after FROM decisions WHERE step = ? AND field = 'model' AND NOT undone"
        )
        for before, taught in db.run(select, [step]):
            if catalogue.settings.model != taught:
                raise ScansiftError("These results have been given another model since.")
            in_use, earlier = json.loads(before)
            models = {number: version for version, own in earlier.items() for number in own}
            by_model = defaultdict(list)
            for number in db.column("SELECT number FROM rows WHERE model = ?", [taught]):
                by_model[models.get(number, in_use) or None].append(number)
            for version, numbers in by_model.items():
                judge_again(catalogue, stored_model(catalogue, version), numbers)
            catalogue.update_settings(model=in_use)
            db.run("UPDATE decisions SET undone = 1 WHERE step = ?", [step])
            db.add_step("teach")
            return True
    return False


def judge_again(catalogue: Catalogue, model: Model, numbers: Sequence[int]) -> None:
    """Store what a model says of those of these rows that its network read."""
    for row, guess in predictions(catalogue, model, numbers):
        rows.store_prediction(catalogue.db, row.number or 0, guess)


def keep_lesson(catalogue: Catalogue, taught: Model) -> str:
    """Save a model that was taught here under the next free number, and return its version."""
    folder = catalogue.folder
    assert folder is not None
    names = (f"{TAUGHT}/lesson-{number}.scansift" for number in count(1))
    return _keep(catalogue, taught, next(name for name in names if not (folder / name).exists()))


def _keep(catalogue: Catalogue, model: Model, name: str) -> str:
    """Save a model in the folder unless it is there, and return its version."""
    assert catalogue.folder is not None
    name = catalogue.settings.models.get(model.version, name)
    if not (catalogue.folder / name).is_file():
        model.save(catalogue.folder / name)
    with catalogue.db.transaction():
        catalogue.update_settings(models=catalogue.settings.models | {model.version: name})
    return model.version


@lru_cache(maxsize=2)
def _load(file: Path | None, version: str | None) -> Model:
    return Model.load(file)
