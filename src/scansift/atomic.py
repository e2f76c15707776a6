"""Write a file whole or not at all, and never over a file of the user's."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scansift.errors import ScansiftError


def claim(
    path: str | os.PathLike[str],
    *,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
    ours: Callable[[Path], bool] | None = None,
) -> Path:
    """Check, before any work is done, that writing `path` is possible and loses nothing.

    Args:
        path: A file that the command will write.
        inputs: The files that the command reads. None of them is ever replaced.
        ours: Tells by its content whether a file that is already there was written by this
            command and may go. Without it, none may.

    Raises:
        ScansiftError: The file is an input or someone else's, or cannot be written.
    """
    path = Path(path)
    if path.exists():
        _require_file(path)
        if any(each and Path(each).exists() and path.samefile(each) for each in inputs):
            raise ScansiftError(f"{path} is an input, which is never written. Give another name.")
        with explaining_failure(path):
            if path.stat().st_size and not (ours and ours(path)):
                raise ScansiftError(
                    f"{path} exists, and what it holds would be lost. "
                    "Give another name, or move the file away."
                )
    prepare_folder(path.parent)
    return path


def prepare_folder(folder: str | os.PathLike[str]) -> Path:
    """Create an output folder and check that it takes files, so that no work is done in vain."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise ScansiftError(f"Cannot write into {folder}: it is a file, not a folder.")
    with explaining_failure(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    return folder


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which takes the place of `path` if the block succeeds.

    The temporary path has the same suffixes, for libraries that choose a format by them.
    """
    path = Path(path)
    _require_file(path)
    prepare_folder(path.parent)
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    with explaining_failure(path):
        try:
            yield temporary
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def _require_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ScansiftError(f"Cannot write {path}: a folder or device has that name.")


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise ScansiftError(f"Cannot write {path}: {error.strerror or error}.") from error
