"""The names that a user chooses for exported scans, such as `{subject}/{label}.nii.gz`."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath

from scansift.errors import ScansiftError

DEFAULT = "{split}/{subject}/{session}/{label}.nii.gz"
FIELDS = ("split", "site", "subject", "session", "label", "id")

_FIELD = re.compile(r"\{([^{}]*)\}")
_UNFIT = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^[.\s]|[.\s]$')  # on some file system


class Template:
    """Turns a scan's fields into a path that stays within the output folder."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields = set(_FIELD.findall(text))
        found = re.fullmatch(r"(.*[^/])(\.nii(?:\.gz)?)", text.replace("\\", "/"))
        if found is None:
            raise self._error("must end in .nii.gz or .nii")
        if self.fields - {*FIELDS} or re.search("[{}]", _FIELD.sub("", text)):
            raise self._error(f"may hold only the fields {', '.join(f'{{{e}}}' for e in FIELDS)}")
        self._stem, self.ending = found.groups()
        parts = PurePosixPath(self._stem).parts
        if PureWindowsPath(text).anchor or any(part.startswith(".") for part in parts):
            raise self._error("must be a path within the output folder, with no hidden part")

    def path(self, values: Mapping[str, str | None]) -> str:
        """Fill it in. A field with no value takes its folder, or its word between `_`, with it."""

        def filled(word: str) -> str:
            names = _FIELD.findall(word)
            if names and not any(map(values.get, names)):
                return ""
            text = _FIELD.sub(lambda field: _UNFIT.sub("_", values[field[1]] or ""), word)
            return text if all(map(values.get, names)) else re.sub("-+", "-", text).strip("-.")

        def kept(part: str) -> str:
            return "_".join(filter(None, map(filled, part.split("_"))))

        return "/".join(filter(None, map(kept, self._stem.split("/")))) + self.ending

    def _error(self, rule: str) -> ScansiftError:
        return ScansiftError(f"The name {self.text!r} {rule}, as {DEFAULT} does.")
