import time

import pytest

from scansift.errors import ScansiftError
from scansift.io import INCOMPLETE_MARKER
from scansift.serve.receiver.instances import Instance, SeriesFolders
from scansift.serve.receiver.spool import Spool, append_lines, open_spool, safe_name
from scansift.serve.receiver.transfer import Transfer


def quiet(spool, seconds=0):
    return [series.name for series in spool.quiet(seconds, limit=10)]


def test_a_series_is_due_only_once_it_is_quiet(tmp_path):
    spool = Spool(tmp_path)
    spool.store("1.2", "1.2.1", b"slice")

    assert (quiet(spool, 3600), quiet(spool)) == ([], ["1.2"])


def test_a_slice_that_comes_during_the_reading_keeps_the_series_pending(tmp_path):
    spool = Spool(tmp_path)
    spool.store("1.2", "1.2.1", b"slice")
    began = time.monotonic()
    spool.store("1.2", "1.2.2", b"late slice")

    spool.mark_judged(tmp_path / "1.2", began, deletable=True)
    spool.delete_judged(0)

    assert quiet(spool) == quiet(Spool(tmp_path)) == ["1.2"]
    assert len(list((tmp_path / "1.2").iterdir())) == 2


def test_only_series_that_are_judged_and_old_enough_are_deleted(tmp_path):
    spool = Spool(tmp_path)
    for series, deletable in {"1": True, "2": False, "3": True}.items():
        spool.store(series, "9", b"slice")
        spool.mark_judged(tmp_path / series, time.monotonic(), deletable=deletable)
    spool.store("3", "10", b"late slice")

    spool.delete_judged(3600)
    assert (tmp_path / "1").exists()
    spool.delete_judged(0)
    assert {file.parent.name for file in tmp_path.rglob("*.dcm")} == {"2", "3"}


@pytest.mark.parametrize("uid", ["..", ".v1", "../1.2", "1/../../2", "", "1.2\n", "1" * 300, "é"])
def test_a_malformed_uid_does_not_become_a_path(tmp_path, uid):
    Spool(tmp_path / "spool").store(safe_name(uid), safe_name(uid), b"slice")

    (file,) = tmp_path.rglob("*.dcm")
    assert file.parent.parent == tmp_path / "spool"
    assert file.stem.isalnum()
    assert file.parent.name.isalnum()


def test_a_transfer_that_a_crash_cut_leaves_its_series_marked_and_undeleted(tmp_path):
    spool = Spool(tmp_path)
    transfer = Transfer(spool, SeriesFolders(spool))
    for series in "12":
        transfer.store(Instance("9", series, series_key=series, position=""), b"slice")
    for series in "12":
        spool.mark_judged(tmp_path / series, time.monotonic(), deletable=True)

    reopened = Spool(tmp_path)
    reopened.delete_judged(0)

    assert [each.name for each in sorted(tmp_path.glob("[12]/*"))] == [
        INCOMPLETE_MARKER,
        "9.dcm",
    ] * 2
    assert quiet(reopened) == ["1"]


def test_a_spool_is_private_and_serves_one_receiver(tmp_path):
    with open_spool(tmp_path / "spool"):
        assert (tmp_path / "spool").stat().st_mode & 0o077 == 0
        with pytest.raises(ScansiftError, match="Another receiver"), open_spool(tmp_path / "spool"):
            pass


def test_half_a_line_left_by_a_crash_is_replaced(tmp_path):
    (tmp_path / "rows").write_text('{"a": 1}\n{"b"')

    append_lines(tmp_path / "rows", ['{"b": 2}'])

    assert (tmp_path / "rows").read_text() == '{"a": 1}\n{"b": 2}\n'
