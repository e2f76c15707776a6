"""Find the person and the visit in a scan's path."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from scansift.catalogue.database import Database
from scansift.catalogue.subjects.entries import Entry, Group, Location, distinct, select
from scansift.catalogue.subjects.folders import Contents, examine, is_plain_addition
from scansift.catalogue.subjects.paths import Part, bare_names, is_dicom, split_path
from scansift.catalogue.subjects.pattern import spell_pattern
from scansift.catalogue.subjects.words import (
    DELIVERIES,
    NAMES,
    VISITS,
    Kind,
    Token,
    is_id,
    stem,
    tokens,
)
from scansift.classes import CLASSES, CORE
from scansift.io.subjects import bids_labels
from scansift.patient import Patient, hash_id, hash_name, is_rare, plain

SAMPLE = 400
"""A folder is judged by so many of its scans."""

FOLDER_ABOVE = ".."
"""As a suggestion: no pattern can name the folder that was scanned, so scan the one above it."""

_WITHIN_A_PERSON = {Kind.FILLER, Kind.SERIES, *VISITS}
_VAGUE = (Kind.SITE, Kind.DELIVERY, Kind.DATE, Kind.CODE)
_COUNTED = re.compile(r"\D*000\d+")  # PAT00001, with which every export from a scanner begins


class _Person(NamedTuple):
    """The part of a path that is the person, and their name in it."""

    part: int
    name: str | None = None
    is_named: bool = False
    is_added: bool = False


class _Path(NamedTuple):
    """A scan's path, and which of its parts is the folder that was scanned."""

    entry: Entry
    parts: list[Part]
    root: int

    def folder(self, part: int, name: str | None = None) -> str:
        """Return the path as far as a part, or as far as a name in the file's name."""
        written = PurePath(self.entry.origin).parts
        if self.parts[part].is_file:
            return str(PurePath(*written[:part], name or self.parts[part].text))
        return str(PurePath(*written[: part + 1]))


class Locator:
    """Reads the paths of one delivery.

    Args:
        roots: The folders that were scanned. If their names give several visits, those count.
    """

    def __init__(self, db: Database, roots: Iterable[str]) -> None:
        self._db = db
        named = (_root_visit(bare_names(f"{root}{os.sep}_")[-3:-1]) for root in roots)
        self._roots_are_visits = len(distinct(named)) > 1
        self._contents = lru_cache(maxsize=64)(self._examine)
        self._is_one_prefix = lru_cache(maxsize=64)(self._begins_one_head)
        self._is_time_point = lru_cache(maxsize=64)(self._holds_a_visit)

    def locate(self, entry: Entry, root: str) -> Location:
        """Say whom and which visit a scan's path names."""
        path = self._path(entry, len(PurePath(root).parts) - 1)
        found = self._named_person(path) or self._holder(path)
        person = found or _Person(len(path.parts) - 1)
        label, session = bids_labels(entry.origin)
        visit, is_sure, root_visit = self._visit(path, person)
        name, part = label or person.name, path.parts[person.part]
        is_named = bool(label) or person.is_named
        has_visits = bool(name) and is_sure and visit is not None and visit[0] >= person.part
        is_series = is_dicom(entry.origin, entry.format) and person.part == len(path.parts) - 2
        is_anonymous = bool(entry.header.study and not entry.header.id and not has_visits)
        if is_named:
            is_local = is_anonymous and not label and bool(_COUNTED.fullmatch(name or ""))
            suggestion = None if label else self._by_stem(path, person)
        else:
            is_short = not (is_rare(name or "") or _is_lettered_id(name or ""))
            is_local = is_anonymous or (part.is_file and is_short)
            suggestion = None if person.is_added else self._suggestion(path, found)
        above = path.parts[: person.part]
        roles = {"session": visit, "subject": (person.part, person.name) if person.name else None}
        return Location(
            folder=path.folder(person.part, person.name),
            name=name,
            named_as_person=is_named,
            is_plain=is_named or has_visits or (is_id(name or "") and not is_series),
            is_scanned=person.part <= path.root and not is_named and not is_id(name or ""),
            is_local=is_local,
            is_added=person.is_added,
            bids_subject=label,
            bids_session=session,
            site=_spell(path.parts, Kind.SITE),
            home=_spell(above, Kind.SITE, *NAMES, *DELIVERIES * is_local, without=name),
            branch=_spell(above[path.root + 1 :], Kind.SITE, *NAMES, without=name),
            visit=session or (visit[1] if visit else None),
            visit_is_sure=bool(session) or is_sure,
            root_visit=None if name and suggestion and not is_named else root_visit,
            patient_id=_id_without_visit(path, person),
            reading=_pattern(path, roles),
            suggestion=suggestion,
        )

    def _path(self, entry: Entry, root: int) -> _Path:
        dicom = is_dicom(entry.origin, entry.format)
        path = _Path(entry, split_path(entry.origin, root, dicom=dicom), root)
        for at, part in enumerate(path.parts[root:-1], root):
            if re.fullmatch(r"[tT]\d", part.text) and self._is_time_point(path.folder(at)):
                path.parts[at] = Part(part.text, False, (Token(part.text, Kind.VISIT),))
        return path

    def _beginning(self, start: str) -> Group:
        """Load some of the readable scans whose paths begin with this."""
        low = os.fsencode(start)
        condition = "origin >= ? AND origin < ? AND counts AND id IS NOT NULL LIMIT ?"
        return select(self._db, condition, [low, low + b"\xff", SAMPLE])

    def _holds_a_visit(self, folder: str) -> bool:
        """Tell whether a folder such as `T1` is a visit: there is a `T0`, or it holds any class."""
        labels = {entry.label for entry in self._beginning(folder + os.sep)}
        kinds = {CLASSES[label].bids for label in CORE if label in labels}
        return len(kinds) > 1 or bool(self._beginning(f"{folder[:-1]}0{os.sep}"))

    def _examine(self, folder: str, name: str, root: int) -> Contents:
        depth = len(PurePath(folder).parts)
        held = self._beginning(folder + os.sep)
        below = ((entry, self._path(entry, root).parts[depth:]) for entry in held)
        return examine(folder, name, below, is_root=depth <= root + 1)

    def _holds(self, path: _Path, at: int) -> Contents:
        name = path.parts[at].name
        return self._contents(path.folder(at), name.text if name else "", path.root)

    def _named_person(self, path: _Path) -> _Person | None:
        """Return the folder that is named as the header's patient, or else as a person."""
        for at, part in reversed(list(enumerate(path.parts[:-1]))[path.root :]):
            if _names_patient(part.text, path.entry.header):
                if _id_without_visit(path, _Person(at, part.name and part.name.text)):
                    break
                return _Person(at, part.text, is_named=True)
            if part.name and part.name.kind is Kind.PERSON:
                break
        inwards = list(enumerate(path.parts))[path.root + 1 :]
        named = [(at, p.name.text) for at, p in inwards if p.name and p.name.kind is Kind.PERSON]
        in_folders = [each for each in named if not path.parts[each[0]].is_file] or named
        same = (each for each in in_folders if _is_within(in_folders[-1][1], each[1]))
        return next((_Person(at, name, is_named=True) for at, name in same), None)

    def _holder(self, path: _Path) -> _Person | None:
        """Return the outermost folder, or start of a file's name, that holds one head's worth."""
        candidates = list(self._candidates(path))
        for person in candidates:
            if (part := path.parts[person.part]).is_file:
                before, name, after = part.text.partition(person.name or "")
                start = path.folder(person.part, before + name + after[:1])
                return person if self._is_one_prefix(start, name, path.root) else None
            contents = self._holds(path, person.part)
            if contents.is_one_person or contents.is_header_id:
                return person._replace(is_named=person.is_named or contents.is_header_id)
            if contents.was_one_person and is_plain_addition(path.parts[person.part + 1 :]):
                return person._replace(is_added=True)
        scanned = (each for each in candidates if each.is_named)
        return next((p for p in scanned if not self._holds(path, p.part).is_crowded), None)

    def _candidates(self, path: _Path) -> Iterator[_Person]:
        """Yield what may be the person: named folders, then others, then the file's own name."""
        parts, top = path.parts, path.root
        while top and {each.kind for each in parts[top].tokens} <= _WITHIN_A_PERSON:
            top -= 1  # What was scanned may be one visit or one series of a person.
        if not ((name := parts[top].name) and (name.kind is Kind.PERSON or is_id(name.text))):
            top = path.root
        folders = list(enumerate(parts[:-1]))[top:]
        for at, part in folders:
            if part.name:
                yield _Person(at, part.name.text, part.name.kind is Kind.PERSON)
        if parts[-1].name:
            yield _Person(len(parts) - 1, parts[-1].name.text)
        vague = [at for at, part in folders if at > path.root and part.texts(*_VAGUE)]
        for at in vague or [path.root]:
            yield _Person(at, next(iter(parts[at].texts(Kind.CODE)), None))
        if is_dicom(path.entry.origin, path.entry.format):
            yield _Person(len(parts) - 2)

    def _begins_one_head(self, start: str, name: str, root: int) -> bool:
        """Tell whether the files that begin with a name, as `smith_t1` does, are one head's."""
        files = ((entry, self._path(entry, root).parts[-1]) for entry in self._beginning(start))
        held = [(entry, [file]) for entry, file in files if file.name and file.name.text == name]
        return examine(start, name, held, is_root=False).is_one_person

    def _visit(
        self, path: _Path, person: _Person
    ) -> tuple[tuple[int, str] | None, bool, str | None]:
        """Return the visit's part and name, whether it outranks a study, and the root's visit."""
        parts = list(enumerate(path.parts))
        near = parts[person.part if person.is_named else max(person.part, path.root + 1) :]
        if person.part == path.root and is_id(person.name or ""):
            near = parts[path.root :]  # GB01_V1.zip
        above = parts[path.root + 1 : person.part]
        if person.name is None and person.part == len(parts) - 1:
            near = [(at, replace(p, tokens=p.tokens * p.names_series)) for at, p in parts[-1:]]
        if inner := self._unnamed_visit(path, person):
            near.append((inner, Part("", False, (Token(path.parts[inner].text, Kind.DATE),))))
        for where, kinds, is_sure in (
            (near, (Kind.VISIT, Kind.WEEK, Kind.CODE), True),
            (above, (Kind.VISIT,), True),
            (near, (Kind.DATE,), False),
            (above[::-1], VISITS, False),
        ):
            for at, part in where:  # A file's name may repeat its folder's, or hold a version.
                if words := [each for each in part.texts(*kinds) if each != person.name]:
                    return (at, "_".join(words)), is_sure, None
        names = [part.text for part in path.parts[: path.root + 1]]
        visit = (
            _root_visit(names[-2:]) if person.name not in _names(names[-1:], Kind.CODE) else None
        )
        if visit and self._roots_are_visits:
            return (-1, visit), tokens(visit)[0].kind is Kind.VISIT, None
        return None, False, visit

    def _unnamed_visit(self, path: _Path, person: _Person) -> int | None:
        """Return the part `first` of `P01/first/t1`, which counts as a dated folder does."""
        at, *below = range(person.part + 1, len(path.parts)) or [0]
        if not (person.is_named and any(path.parts[each].names_series for each in below)):
            return None
        part = path.parts[at]
        if not part.name or part.names_series or plain(part.text) == plain(person.name or ""):
            return None
        return None if self._holds(path, person.part).is_one_person else at

    def _by_stem(self, path: _Path, person: _Person) -> str | None:
        """Return the pattern that would join `P01_Leeds` with another `P01` beside it."""
        name = person.name or ""
        if (short := stem(name)) == name:
            return None
        before = path.parts[person.part].text.partition(name)[0]
        start = f"{path.folder(person.part - 1)}{os.sep}{before}"
        beside = (e.origin.removeprefix(start) for e in self._beginning(start + short))
        if any(stem(each) == short and not each.startswith(name) for each in beside):
            return _pattern(path, {"subject": (person.part, short)})
        return None

    def _suggestion(self, path: _Path, person: _Person | None) -> str | None:
        """Return the pattern that would join more scans, where the path leaves that open."""
        last = len(path.parts) - 1
        named = [
            (at, part.name.text)
            for at, part in enumerate(path.parts[: person.part if person else last])
            if part.name and at > path.root
        ]
        if person and named and person.name:
            part = path.parts[person.part]
            if outer := _outer_person(named, part, person.name):
                below = path.parts[outer[0] + 1]
                visit = None if below.is_file or below.names_series else (outer[0] + 1, below.text)
                return _pattern(path, {"subject": outer, "session": visit})
            if part.names_series and self._holds(path, named[-1][0]).has_no_repeats:  # ann/01_t1
                return _pattern(path, {"subject": named[-1]})
        if person and (person.name or not named):
            is_visit = person.part > path.root and path.parts[person.part].visits
            # V1 and V2, or two dates, may be the visits of the folder that was scanned.
            return FOLDER_ABOVE if is_visit and not named and len(person.name or "") <= 2 else None
        contents = self._holds(path, named[-1][0] if named else min(path.root, last - 1))
        file = path.parts[-1]
        names_series = any(part.names_series for part in path.parts[path.root + 1 :])
        if named and not (contents.words_recur and names_series):
            return _pattern(path, {"subject": named[-1]})
        if file.names_series and not (file.name or contents.words_recur or contents.is_crowded):
            return FOLDER_ABOVE
        word = next(iter(file.texts(*NAMES)), file.text) if names_series else file.text
        return _pattern(path, {"subject": (last, word.partition("_MR_")[0])})  # as in ADNI


def _is_within(name: str, outer: str) -> bool:
    """Tell whether a name repeats a folder's above it, with words but no number added."""
    return plain(name) == plain(outer) or bool(re.match(rf"{re.escape(outer)}[-_ ][^\W\d]", name))


def _outer_person(
    named: Sequence[tuple[int, str]], part: Part, name: str
) -> tuple[int, str] | None:
    """Return the folder above a name that may be the real person, whose visit the name is."""
    for outer in named:  # 0001/0001_01, but not a site's 101/101-001
        if re.fullmatch(rf"{re.escape(outer[1])}[-_ ]\d\d?(\D.*)?", name):
            return outer
    follows_visit = part.tokens[0].kind is Kind.VISIT  # baseline_arm_1
    is_under_id = is_id(named[-1][1]) and not part.names_series  # 1001/first
    return named[-1] if not is_id(name) and (follows_visit or is_under_id) else None


def _names(texts: Iterable[str], *kinds: Kind) -> list[str]:
    return [token.text for text in texts for token in tokens(text) if token.kind in kinds]


def _root_visit(names: Sequence[str]) -> str | None:
    """Return the visit in the scanned folder's name, or in `visit1` of `visit1/P01`."""
    own = _names(names[-1:], *VISITS)
    is_all_visit = len(_names(names[:1], *VISITS)) == len(_names(names[:1], *Kind))
    return "_".join(own or _names(names[:1], *VISITS) * is_all_visit) or None


def _names_patient(name: str, header: Patient) -> bool:
    """Tell whether a folder is named as the id or the name in a header."""
    if header.id and header.id == hash_id(name):
        return True
    return bool(header.name) and header.name == hash_name(name.replace("_", " "))


def _is_lettered_id(name: str) -> bool:
    return is_id(name) and any(map(str.isalpha, name))


def _spell(parts: Iterable[Part], *kinds: Kind, without: str | None = None) -> str:
    """Join the words of some kinds, each once."""
    words = dict.fromkeys(plain(text) for part in parts for text in part.texts(*kinds))
    return "/".join(word for word in words if word != plain(without or ""))


def _id_without_visit(path: _Path, person: _Person) -> str | None:
    """Return the hash of a person's name if the header's id is that and a visit in the path."""
    if not (person.name and path.entry.header.id):
        return None
    visits = (visit for part in path.parts[person.part :] for visit in part.visits)
    ids = (hash_id(f"{person.name}_{visit}") for visit in visits)
    return hash_id(person.name) if path.entry.header.id in ids else None


def _pattern(path: _Path, roles: dict[str, tuple[int, str] | None]) -> str:
    """Spell, from below the scanned folder, the pattern that gives words of a path these roles."""
    words = {role: each for role, each in roles.items() if each and each[0] > path.root}
    if "subject" not in words:
        return ""
    spelled = []
    for at in range(path.root + 1, max(part for part, _ in words.values()) + 1):
        fields = {role: text for role, (part, text) in words.items() if part == at}
        spelled.append(spell_pattern(path.parts[at].text, fields))
    return "/".join(spelled)
