"""Teach from a review's decisions, judge its scans again, and take that back."""

from itertools import count
from pathlib import Path
from typing import TypedDict

from scansift.catalogue import Catalogue
from scansift.errors import ScansiftError
from scansift.judge.model import Model

FOLDER = "lessons"


class _Lesson(TypedDict):
    """One teaching, in the catalogue's note `lessons`. A model is its file, or None if shipped.

    Attributes:
        before: The model that had judged the scans until then.
        base: The model that it was built on.
        step: The last step of decisions before it.
    """

    file: str
    before: str | None
    base: str | None
    step: int


def teach(catalogue: Catalogue, step: int) -> tuple[Path, int]:
    """Return the new model's file, and how many scans it learnt from."""
    from scansift.api import teaching

    assert catalogue.folder
    lessons, before = _standing(catalogue), _model_in_use(catalogue)
    # Building on an earlier lesson would keep the decisions that have since been changed.
    base = lessons[-1]["base"] if lessons and lessons[-1]["file"] == before else before
    names = (catalogue.folder / FOLDER / f"lesson-{number}.scansift" for number in count(1))
    file = next(name for name in names if not name.exists())
    taught = teaching.teach(labels=catalogue.folder, out=file, model=base)
    lesson = _Lesson(file=str(file.absolute()), before=before, base=base, step=step)
    _judge_with(catalogue, lesson["file"], [*lessons, lesson])
    return file, sum(each.examples for each in taught.classes)


def undo(catalogue: Catalogue, step: int) -> bool:
    """Take back a teaching that came after this step, and say whether there was one."""
    lessons = _standing(catalogue)
    if not lessons or lessons[-1]["step"] < step:
        return False
    _judge_with(catalogue, lessons[-1]["before"], lessons[:-1])
    return True


def _model_in_use(catalogue: Catalogue) -> str | None:
    """Find the model that judged most rows. Judging again with another would lose its classes."""
    select = "SELECT model FROM rows WHERE model > '' GROUP BY model ORDER BY count(*) DESC LIMIT 1"
    version = catalogue.db.value(select)
    files: list[str] = [catalogue.note("model"), catalogue.note("given_model")]
    for file in (*(each for each in files if each and Path(each).is_file()), None):
        if Model.load(file).version == version:
            return file
    raise ScansiftError(
        "The model that judged these scans is not at hand, so it cannot be taught. Scan them into "
        "these results again, with --model if it was your own. Your decisions stay."
    )


def _standing(catalogue: Catalogue) -> list[_Lesson]:
    """None stands once the scans have been judged with another model."""
    lessons: list[_Lesson] = catalogue.note("lessons") or []
    return lessons if lessons and lessons[-1]["file"] == catalogue.note("model") else []


def _judge_with(catalogue: Catalogue, file: str | None, lessons: list[_Lesson]) -> None:
    model = Model.load(file)
    with catalogue.db.transaction():
        catalogue.judge_again(model)
        catalogue.set_note("model", file)
        catalogue.set_note("lessons", lessons)
