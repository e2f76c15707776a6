"""What a study requires of each visit, and the file that says so."""

import json
import os
import tomllib
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from scansift.catalogue import rendering
from scansift.catalogue.store import Catalogue
from scansift.classes import LABELS, proper_label
from scansift.errors import ScansiftError
from scansift.outputs.limits import Limits
from scansift.recipe import Settings

VERSION = 2
"""Version 1 has fewer limits, and is read as it is."""

MAX_BYTES = 2**20

_HEADING = """# What each visit must have, for: scansift check RESULTS --protocol FILE
# Delete any limit that the study does not set. A range is [least, most].
"""

Name = Annotated[str, Meta(min_length=1)]


class Protocol(Settings, frozen=True, omit_defaults=True):
    """What every person's visits must hold.

    Attributes:
        require: The classes of every visit.
        visits: The visits that every person must have, in order.
        ongoing: Whether visits after a person's latest are simply not yet due.
        require_at: The classes of those visits that differ from `require`.
        limits: By class.
    """

    require: tuple[Name, ...]
    visits: tuple[Name, ...] = ()
    ongoing: bool = False
    require_at: dict[str, tuple[Name, ...]] = msgspec.field(default_factory=dict)
    limits: dict[str, Limits] = msgspec.field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        """The classes that any visit requires."""
        return list(dict.fromkeys(chain(self.require, *self.require_at.values())))

    @classmethod
    def requiring(cls, labels: str | Iterable[str]) -> Self:
        """Require classes, such as `"T1w,FLAIR"`, of whatever visits there are."""
        typed = [labels] if isinstance(labels, str) else labels
        names = [name.strip() for each in typed for name in each.replace(";", ",").split(",")]
        if not any(names):
            raise ScansiftError("No class is required. Name some, as in --require T1w,FLAIR.")
        return cls(require=tuple(filter(None, names)))

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        """Read a TOML file."""
        try:
            with Path(file).open(encoding="utf-8-sig") as text:
                settings = tomllib.loads(text.read(MAX_BYTES))
                if text.read(1):
                    raise ValueError("it is longer than any protocol")
            if settings.pop("version", VERSION) not in range(1, VERSION + 1):
                raise ValueError(f"this scansift reads only versions up to {VERSION}")
            return cls._of_settings(settings)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise ScansiftError(
                f"Cannot read the protocol {file}: {error}. "
                "For one to start from, run: scansift check RESULTS --draft protocol.toml"
            ) from error

    @classmethod
    def remembered(cls, catalogue: Catalogue) -> Self | None:
        """Return the protocol that a results folder was last checked against."""
        settings = catalogue.settings.protocol
        if not settings:
            return None
        stored = cls._of_settings(settings)  # An earlier release kept its classes as typed.
        return stored.spelled_as(map(proper_label, [*stored.labels, *stored.limits]))

    @classmethod
    def _of_settings(cls, settings: dict[str, Any]) -> Self:
        tables = msgspec.convert(settings.get("limits", {}), dict[str, dict[str, Any]])
        limits = {label: Limits.of_table(table) for label, table in tables.items()}
        return msgspec.convert(settings | {"limits": limits}, cls, strict=False)

    def _settings(self) -> dict[str, Any]:
        limits = {label: each.table() for label, each in self.limits.items()}
        return {**msgspec.to_builtins(self), "limits": limits}

    def remember(self, catalogue: Catalogue) -> None:
        """Have later commands on a results folder go by this protocol."""
        with catalogue.db.transaction():
            catalogue.update_settings(protocol=self._settings())
            rendering.mark_all_changed(catalogue.db)

    def spelled_as(self, labels: Iterable[str]) -> Self:
        """Turn typed classes, such as `t1`, into labels: built-in ones, or those of some rows."""
        known = list(dict.fromkeys([*labels, *LABELS]))

        def proper(typed: str) -> str:
            if (label := proper_label(typed, known)) not in known:
                raise ScansiftError(f"{typed!r} is no class. The classes are: {', '.join(known)}.")
            return label

        def each(typed: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(map(proper, typed)))

        return msgspec.structs.replace(
            self,
            require=each(self.require),
            require_at={visit: each(typed) for visit, typed in self.require_at.items()},
            limits={proper(typed): limits for typed, limits in self.limits.items()},
        )

    def toml(self) -> str:
        """Return the text that `load` reads."""

        def lines(values: dict[str, object]) -> str:
            return "".join(f"{key} = {_toml(value)}\n" for key, value in values.items())

        settings = {"version": VERSION, **self._settings()}
        at = {_toml(visit): labels for visit, labels in settings.pop("require_at", {}).items()}
        tables = {f"limits.{_toml(k)}": each for k, each in settings.pop("limits", {}).items()}
        tables = {"require_at": at} | tables
        rest = "".join(f"\n[{name}]\n{lines(each)}" for name, each in tables.items() if each)
        return _HEADING + lines(settings) + rest


def _toml(value: object) -> str:
    """JSON spells text, numbers and lists as TOML does."""
    return json.dumps(value, ensure_ascii=False)
