"""What a results folder remembers from one command to the next."""

import json
import secrets
from typing import Any

import msgspec

from scansift.catalogue.database import Database
from scansift.screening.recipe import ScreenRecipe


class Screening(msgspec.Struct, frozen=True):
    """What `screen` was last given.

    Attributes:
        references: The numbers of the rows that hold the given references.
        has_profile: Whether the references are those of the profile in the folder.
        strict: Whether they were given with paths, all of whose scans should be like them.
        warnings: What was wrong with the references, in sentences.
    """

    recipe: ScreenRecipe | None = None
    references: tuple[int, ...] = ()
    has_profile: bool = False
    strict: bool = False
    warnings: tuple[str, ...] = ()


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """All of it but the pattern and the table of subjects, which lie with the subjects.

    Attributes:
        identity: Tells this folder, and its copies, from any other.
        models: The file of each model in the folder, from the folder, by the model's version.
        model: The version of the one in use. None is the shipped model.
        base_model: The same for the one that teaching in a review builds on.
        shipped: The version of the shipped model that its rows and its lesson were last moved to.
        protocol: The fields of the protocol that `check` was last given.
        exports: The folders that exports wrote, which scans pass over.
        columns: Those of the tables as they were last rendered.
        table_digest: Of `results.csv` as it was last written or taken in.
        has_receiver: Whether `listen` appends to `results.jsonl`, which is then not rewritten.
    """

    identity: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    models: dict[str, str] = {}
    model: str | None = None
    base_model: str | None = None
    shipped: str | None = None
    screening: Screening = Screening()
    protocol: dict[str, Any] | None = None
    exports: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    table_digest: str | None = None
    has_receiver: bool = False


def load_settings(db: Database) -> Settings:
    """Read the settings."""
    return msgspec.convert(json.loads(db.value("SELECT value FROM settings")), Settings)


def save_settings(db: Database, settings: Settings) -> None:
    """Replace the settings."""
    text = json.dumps(msgspec.to_builtins(settings))
    db.run("INSERT OR REPLACE INTO settings (rowid, value) VALUES (1, ?)", [text])
