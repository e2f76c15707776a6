"""Name people and visits without identifying them."""

import hmac
import logging
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

KEY_VARIABLE = "SCANSIFT_PSEUDONYM_KEY"

_PSEUDONYM_DIGITS = 12  # Two of a million people share one with a chance of 0.2%.
_BIDS_NAME = re.compile(r"[/\\]sub-([A-Za-z0-9+]+)(?:_ses-([A-Za-z0-9+]+))?[_.][^/\\]*$")
# A folder's label needs a digit, lest all the people in `sub-study` become one.
_BIDS_FOLDERS = re.compile(
    r".*[/\\]sub-([A-Za-z+]*[0-9][A-Za-z0-9+]*)[/\\](?:ses-([A-Za-z0-9+]+)[/\\])?"
)


def pseudonym(identifier: str) -> str:
    """Give the same letters and digits in every run, which only the key's holder can link."""
    secret = os.fsencode(os.environ.get(KEY_VARIABLE) or _stored_key())
    return hmac.new(secret, os.fsencode(identifier), "sha256").hexdigest()[:_PSEUDONYM_DIGITS]


def bids_labels(path: str) -> tuple[str | None, str | None]:
    """Return the subject and the session that a file's name or its folders give."""
    found = _BIDS_NAME.search(path) or _BIDS_FOLDERS.match(path)
    return (found[1], found[2]) if found else (None, None)


@cache
def _stored_key() -> str:
    from platformdirs import user_config_path

    file = user_config_path("scansift") / "pseudonym-key-v1"
    key = secrets.token_hex(32)
    try:
        if file.exists() and not file.read_text().strip():  # as a full disk may leave it
            file.unlink(missing_ok=True)
        if not file.exists():
            _create(file, key)
        return file.read_text().strip() or key
    except OSError:
        logging.getLogger(__name__).warning(
            "Cannot keep a key in %s, so pseudonyms will differ in the next run. Set %s.",
            file.parent,
            KEY_VARIABLE,
        )
        return key


def _create(file: Path, key: str) -> None:
    """Linking is atomic and never replaces, so two first runs agree on one key."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as private:
        private.write(key)
        private.flush()
        with suppress(FileExistsError):
            os.link(private.name, file)
