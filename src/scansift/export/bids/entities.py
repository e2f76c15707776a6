"""The parts of a BIDS file name."""

import re
from collections.abc import Container, Mapping
from pathlib import PurePath
from typing import NamedTuple, Self

from scansift.export.bids import schema
from scansift.export.selection import letters

IMAGE_ENDING = ".nii.gz"


class Visit(NamedTuple):
    """The subject and session labels that a scan is filed under."""

    subject: str
    session: str | None

    @classmethod
    def of(cls, image: str) -> Self:
        """Read them from an image's path within the data set."""
        subject, below, *_ = image.split("/")
        return cls(subject[4:], below[4:] if below.startswith("ses-") else None)

    @classmethod
    def of_name(cls, name: str) -> Self:
        """Read them from the name of a file."""
        return cls.of(f"{name.replace('_', '/')}/")

    def lies_in(self, folders: Container[Self]) -> bool:
        """Tell whether it is one of some visits. One without a session stands for its subject."""
        return self in folders or self._replace(session=None) in folders

    @property
    def parts(self) -> list[str]:
        """The `sub-` and `ses-` that begin its paths and file names."""
        return [f"{key}-{label}" for key, label in zip(("sub", "ses"), self, strict=True) if label]

    def prefix(self, folder: str, suffix: str, entities: Mapping[str, str]) -> str:
        """Return a scan's path up to the suffix, which all its files share."""
        allowed = schema.entities_allowed(folder, suffix)
        pairs = [f"{key}-{entities[key]}" for key in allowed if entities.get(key)]
        return "/".join([*self.parts, folder, "_".join([*self.parts, *pairs, ""])])


def parse_name(path: str) -> tuple[dict[str, str], str | None]:
    """Return the entities that follow the subject and session in a BIDS name, and its suffix."""
    name = PurePath(path).name
    if not name.startswith("sub-"):
        return {}, None
    pairs = re.findall(r"_(?!ses-)([a-z]+)-([A-Za-z0-9+]+)(?=_)", name)
    return dict(pairs), name.partition(".")[0].rpartition("_")[2]


def alphanumeric(text: str) -> str:
    """Keep what BIDS allows in a label."""
    return letters(text)[:40]
