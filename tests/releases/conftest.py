import pytest

from tests.releases.fixtures import KEY
from tests.services import json_rows


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder, under the key with which the fixtures were written."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCANSIFT_PSEUDONYM_KEY", KEY)
    return tmp_path


@pytest.fixture
def rows_of(cli):
    """Run a command with `--json`, and return its rows."""

    def run(*arguments):
        done = cli(*arguments, "--json")
        assert done.returncode in (0, 1), done.stderr
        assert "Traceback" not in done.stderr
        return json_rows(done.stdout)

    return run
