import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    if not (SHARED / "dicom").is_dir():
        pytest.skip("needs the real data in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_files(tmp_path_factory):
    """No test, and no process that one starts, sees the real cache or pseudonym key."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCANSIFT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SCANSIFT_PSEUDONYM_KEY", "for tests")
        yield


@pytest.fixture(scope="session")
def runner():
    """Warm workers without a cache."""
    from scansift.runner import Runner

    with Runner(jobs=2, cache=False) as runner:
        yield runner


@pytest.fixture(scope="session")
def cli():
    """Run the real program, and return its exit code and output."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "scansift", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run
