"""List every file under the paths that a user gives, without opening any but archives."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from scansift.errors import ScansiftError
from scansift.io import limits
from scansift.io.faults import ANNEXED, explain
from scansift.io.find.archives import Budget, is_archive, is_single, unpack
from scansift.io.find.records import Archive, File
from scansift.io.names import companion_suffixes, is_system_file, split_suffix, without_stack_number

StrPath = str | os.PathLike[str]

INCOMPLETE_MARKER = ".scansift-incomplete"
"""A file of this name says that not all of its folder has arrived."""

_INTERRUPTED = "Its transfer was cut short or has not ended, so part of it may be missing."
_CUT = "Not all of its archive could be unpacked, so some of its images may be missing."

# git-annex keeps a second copy of every scan under .git.
_UNENTERED = frozenset({".git", ".datalad", ".svn", INCOMPLETE_MARKER})
# Results may be written into the folder that is scanned.
_RESULTS = frozenset({
    "catalogue.sqlite", "catalogue.sqlite-journal", "conflicts", "references.profile",
    "edited", "exports", "lessons", "models", "report-pictures", "withdrawn",
})  # fmt: skip

Recall = Callable[[File], list[File] | None]
"""Gives the members of an archive that is known already."""


class Root(NamedTuple):
    """A path that the user gave.

    Attributes:
        path: As rows show it.
        outer: What is on disk: the origin itself, or the archive that it leads into.
        origin: The path made absolute.
    """

    path: str
    outer: str
    origin: str


def walk(
    paths: Iterable[StrPath], scratch: Path, recall: Recall = lambda _: None
) -> Iterator[File]:
    """Yield each file once, in order of name, following links and unpacking archives.

    Args:
        paths: Files, folders and archives. A path may lead into an archive, whose other members
            then come last, marked `beside`.
        scratch: A private folder that lasts for as long as the files are in use.

    Raises:
        ScansiftError: A path does not exist. Nothing has been yielded by then.
    """
    roots = [resolve(os.fspath(path)) for path in paths]
    is_alone = len(roots) == 1 and roots[0].outer == roots[0].origin
    if is_alone or all(os.path.isdir(root.outer) for root in roots):  # noqa: PTH112
        yield from _reach(roots, scratch, recall)  # No folder is entered twice, so none repeats.
        return
    named, seen = {root.origin for root in roots}, set()
    for file in _reach(roots, scratch, recall):
        if file.origin not in seen:
            seen.add(file.origin)
            yield file._replace(named=True) if file.origin in named else file


def files_under(folder: Path, shown: str, scratch: Path, *, deep: bool = True) -> Iterator[File]:
    """Yield a folder's files, marked `beside`. Only archives of a single image are unpacked."""
    for file in _tree(File(shown, str(folder), str(folder), named=True), set(), deep):
        for each in _expand(file, scratch) if is_single(file.origin) else [file]:
            yield each._replace(beside=True)


def file_signature(facts: os.stat_result) -> str:
    """Give text that changes whenever a file's content does."""
    return f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ctime_ns}:{facts.st_ino}"


def absolute(path: StrPath) -> str:
    """Write a path as `File.origin` has it. Links keep their names, which tell the format."""
    whole = Path(path).absolute()
    if ".." in whole.parts:  # Only the file system knows where `link/..` leads.
        last = len(whole.parts) - whole.parts[::-1].index("..")
        whole = Path(*whole.parts[:last]).resolve().joinpath(*whole.parts[last:])
    return str(whole)


def outermost(origin: str) -> str | None:
    """Return what is on disk for a row's absolute path: a file, a folder, an archive, or None."""
    archives = (str(each) for each in Path(origin).parents if is_archive(each.name))
    own = filter(os.path.lexists, (origin, without_stack_number(origin)))
    return next(chain(own, filter(os.path.isfile, archives)), None)


def resolve(path: str) -> Root:
    """Find what a user's path leads to.

    Raises:
        ScansiftError: There is nothing there.
    """
    origin = absolute(path)
    if not path or (outer := outermost(origin)) is None:
        raise ScansiftError(f"There is no file or folder at {path!r}. Check the path.")
    if outer == origin:
        return Root(path, outer, origin)
    return Root(without_stack_number(path), outer, without_stack_number(origin))


def _reach(roots: list[Root], scratch: Path, recall: Recall) -> Iterator[File]:
    entered: set[object] = set()
    members: dict[str, list[File]] = {}
    for path, outer, origin in roots:
        shown = path if outer == origin else path.removesuffix(origin[len(outer) :])
        files = _tree(File(shown, outer, outer, named=True), entered)
        found = (each for file in files for each in _members(file, scratch, recall))
        if outer == origin:
            yield from found
            for companion in _on_disk(_companions(path, origin)):
                yield from _tree(companion, entered, deep=False)
        else:
            members[outer] = members.get(outer) or list(found)
            yield from _within(members[outer], path, origin)
    for each in chain(*members.values()):
        yield each._replace(beside=True)


def _members(file: File, scratch: Path, recall: Recall) -> list[File]:
    if not is_archive(file.origin) or file.problem:
        return [file]
    if known := recall(file):
        return known
    members = list(_expand(file, scratch))
    archive = Archive(file.origin, file.signature, len(members))
    return [each._replace(archive=archive) for each in members]


def _companions(path: str, origin: str) -> list[File]:
    """List where a named image's sidecars and other half may lie, in either letter case."""
    stem, suffix = split_suffix(origin)
    ends: list[str] = []
    for lower in companion_suffixes(suffix):
        mixed = re.sub(r"^\.\w+", lambda first: first[0].upper(), lower)  # as AFNI's X.BRIK.gz
        cases = [lower, mixed, lower.upper()]
        ends += cases[::-1] if origin.endswith(suffix.upper()) else cases
    return [
        File(split_suffix(path)[0] + end, stem + end, stem + end) for end in dict.fromkeys(ends)
    ]


def _on_disk(candidates: list[File]) -> Iterable[File]:
    """Keep those that exist, and only one of two spellings: they may be the same file."""
    present = [each for each in reversed(candidates) if os.path.lexists(each.origin)]
    return {each.origin.lower(): each for each in present}.values()


def _within(members: list[File], path: str, origin: str) -> list[File]:
    """Pick the members at or below a path that leads into their archive."""
    companions = {each.origin: each.path for each in _companions(path, origin)}
    chosen = [
        each._replace(
            path=companions.get(each.origin) or path.rstrip(os.sep) + each.origin[len(origin) :],
            named=each.origin == origin,
        )
        for each in members
        if each.origin in companions or (each.origin + os.sep).startswith(origin + os.sep)
    ]
    refusals = (each.problem for each in members if origin.startswith(each.origin + os.sep))
    problem = next(refusals, None) or "The archive holds no such file."
    return chosen or [File(path, origin, origin, problem=problem)]


def _tree(root: File, entered: set[object], deep: bool = True) -> Iterator[File]:
    """Yield the files under a root, entering no folder that is in `entered` already."""
    pending = [iter([root])]
    while pending:
        if (file := next(pending[-1], None)) is None:
            pending.pop()
            continue
        path, origin, _, _, named, _, incomplete, *_ = file
        try:
            facts = os.stat(origin)  # noqa: PTH116 (pathlib would double the cost of a walk)
            if stat.S_ISREG(facts.st_mode):
                yield File(path, origin, origin, file_signature(facts), named, None, incomplete)
            elif not stat.S_ISDIR(facts.st_mode):
                yield file._replace(problem="This is a pipe, socket or device, not a file.")
            elif named or (deep and not _leads_up(origin)):
                # One integer takes less memory than a pair. Some file systems have no inodes.
                folder = facts.st_ino << 64 | facts.st_dev if facts.st_ino else origin
                if folder not in entered:
                    entered.add(folder)
                    pending.append(_children(file))
        except OSError as error:
            yield file._replace(problem=_why_unreachable(origin, error))


def _children(folder: File) -> Iterator[File]:
    """List a folder at once, but hold only its names until each is reached."""
    shown, origin = (os.path.join(each, "") for each in (folder.path, folder.origin))  # noqa: PTH118
    names = sorted(os.listdir(origin))  # noqa: PTH208
    incomplete = _INTERRUPTED if INCOMPLETE_MARKER in names else None
    passed_over = _UNENTERED | _RESULTS if "catalogue.sqlite" in names else _UNENTERED
    return (
        File(shown + name, origin + name, origin + name, incomplete=incomplete)
        for name in names
        if name not in passed_over
    )


def _leads_up(origin: str) -> bool:
    """Tell a link to a folder above itself, which would loop and leave the user's path."""
    link = Path(origin)
    return link.is_symlink() and link.parent.resolve().is_relative_to(link.resolve())


def _why_unreachable(origin: str, error: OSError) -> str:
    if isinstance(error, PermissionError) or not os.path.islink(origin):  # noqa: PTH114
        return explain(error)
    if "annex/objects" in Path(origin).readlink().as_posix():
        return ANNEXED
    return "This link is broken: it leads to no file."


def _expand(
    file: File, scratch: Path, budget: Budget | None = None, depth: int = 0
) -> Iterator[File]:
    """Yield the file itself or, for an archive, all that it holds."""
    if file.problem or not is_archive(file.location) or is_system_file(Path(file.origin).name):
        yield file
        return
    if depth == limits.ARCHIVE_DEPTH:
        nested = f"Archives are nested past the limit of {depth} deep. Unpack the outer ones."
        yield file._replace(signature="", problem=nested)
        return
    budget = budget or Budget.of(file.location)
    members = unpack(file.location, scratch, budget)
    if not members:
        yield file
    lost = any(member.problem and not member.is_link for member in members)
    incomplete = _CUT if lost else file.incomplete
    for number, (name, location, problem, _) in enumerate(members):
        tail = name and os.sep + name.replace("/", os.sep)
        signature = "" if problem else f"{file.signature}/{number}"
        place = location or file.location
        named = file.named and not name
        member = File(
            file.path + tail, file.origin + tail, place, signature, named, problem, incomplete
        )
        yield from _expand(member, scratch, budget, depth + 1)
