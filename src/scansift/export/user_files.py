"""Find former names in the files that a user has put into an export's folder."""

import os
import re
from collections.abc import Collection, Container, Iterator
from contextlib import suppress
from pathlib import Path

from scansift.export.plan import Plan

_TEXT_ENDINGS = (".tsv", ".csv", ".json", ".txt", ".md", "README", "CHANGES")
# With a digit or a capital, unlike "sub-cortical".
_BIDS_SUBJECT = re.compile(r"(?<![A-Za-z0-9])sub-([a-z]*[A-Z0-9][A-Za-z0-9]*)")
_EXAMPLES = 3


def warn_of_former_names(
    plan: Plan, former: Collection[str], subjects: Container[str] | None = None
) -> None:
    """Warn of the user's files that will stay, and that name a person whom the export lacks.

    Args:
        former: The names that this run takes out. No later run knows them.
        subjects: The labels of a BIDS data set, by which every run can tell any other `sub-`.
    """
    if not former and subjects is None:
        return
    names = "|".join(map(re.escape, former))
    whole_name = re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{names})(?![^\W_])")

    def has_name(text: str) -> bool:
        labels = _BIDS_SUBJECT.findall(text)
        is_stranger = subjects is not None and any(each not in subjects for each in labels)
        return is_stranger or bool(former and whole_name.search(text))

    paths = _user_files(plan, within_subjects=bool(former))
    if found := sorted(each for each in paths if any(map(has_name, _texts(plan, each)))):
        plan.warnings.append(
            f"A former name, or a person who is not exported, is in {len(found):,} of your own "
            f"files in {plan.ledger.root}, such as {', '.join(found[:_EXAMPLES])}. "
            "Edit or move them before you send the folder."
        )


def _user_files(plan: Plan, *, within_subjects: bool) -> Iterator[str]:
    """Yield the files that no record lists. Otherwise a folder `sub-` stands for all in it."""
    root = plan.ledger.root
    records = (*plan.ledger.records.values(), *plan.by_image.values())
    skipped = {path for record in records for path in record.files} | plan.spare
    skipped |= (plan.unwanted - plan.staged.keys()) | {plan.ledger.state_dir, "held", "export.csv"}
    for folder, folders, files in os.walk(root):
        paths = {e: Path(folder, e).relative_to(root).as_posix() for e in (*folders, *files)}
        folders[:] = [e for e in folders if paths[e] not in skipped and not e.startswith(".")]
        if not within_subjects:
            files += [e for e in folders if e.startswith("sub-") and paths[e] != e]
            folders[:] = [e for e in folders if not e.startswith("sub-")]
        yield from (paths[each] for each in files if paths[each] not in skipped)


def _texts(plan: Plan, path: str) -> Iterator[str]:
    """Yield a file's path and, if it is text, its lines as they will be."""
    yield path
    if path.endswith(_TEXT_ENDINGS) and (file := plan.locate(path)) and file.is_file():
        with suppress(OSError), file.open(encoding="utf-8", errors="replace") as lines:
            yield from lines
