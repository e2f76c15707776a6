"""Check out some paths of a repository at one commit, and download no more than that."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_FULL_COMMIT = 40


class NotRebuiltError(Exception):
    """A listed file cannot be made. The message says why."""


@contextmanager
def checkout(url: str, commit: str, patterns: Iterable[str], scratch: Path) -> Iterator[Path]:
    """Give a folder that holds, until the block ends, the files that gitignore patterns match."""
    with TemporaryDirectory(dir=scratch, prefix="checkout-") as folder:

        def git(*arguments: str, text: str = "") -> None:
            done = subprocess.run(
                ["git", "-C", folder, *arguments],
                input=text,
                capture_output=True,
                text=True,
                env=os.environ
                | {"GIT_TERMINAL_PROMPT": "0"},  # or a lost repository asks to log in
            )
            if done.returncode:
                problem = done.stderr.strip().partition("\n")[0]
                raise NotRebuiltError(f"git {arguments[0]} failed for {url}: {problem}")

        git("init", "--quiet")
        git("remote", "add", "origin", url)
        git("sparse-checkout", "set", "--no-cone", "--stdin", text="\n".join(patterns))
        # Servers take only whole ids, so a short one is sought in the history.
        wanted = ["--depth=1", "origin", commit] if len(commit) == _FULL_COMMIT else ["origin"]
        git("fetch", "--quiet", "--filter=blob:none", *wanted)
        git("checkout", "--quiet", "--detach", commit)
        yield Path(folder)
