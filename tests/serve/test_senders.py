"""Real senders on loopback, against the receiver's network side and its spool."""

import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pydicom
import pytest
from pydicom import uid
from pynetdicom.dsutils import encode

from scansift.io import INCOMPLETE_MARKER
from scansift.serve.receiver import senders
from scansift.serve.receiver.spool import Spool
from tests.builders import write_dicom_series
from tests.services import LOOPBACK, associated, eventually, hang_up, send, send_part


@dataclass
class Receiver:
    folder: Path
    port: int

    def kept(self):
        return sorted(pydicom.dcmread(file).InstanceNumber for file in self.folder.glob("*/*.dcm"))

    def incomplete(self):
        return {file.parent.name for file in self.folder.glob(f"*/{INCOMPLETE_MARKER}")}

    def incomplete_after_transfers(self):
        """Wait until no transfer is under way, and say which series are then marked."""
        eventually(lambda: not any(self.folder.glob(".v1/gaps/*_open_*")))
        return self.incomplete()


@contextmanager
def receiving(folder):
    with senders.receiving(senders.application_entity([]), LOOPBACK, 0, Spool(folder), 1) as port:
        yield Receiver(folder, port)


@pytest.fixture
def receiver(tmp_path):
    with receiving(tmp_path / "spool") as receiver:
        yield receiver


def series_of(folder, name):
    files = write_dicom_series(folder / name, SeriesInstanceUID=name)
    return sorted(map(pydicom.dcmread, files), key=lambda each: each.InstanceNumber)[:6]


@pytest.fixture
def series(tmp_path):
    return series_of(tmp_path, "1.1")


def numbers(series):
    return [each.InstanceNumber for each in series]


def test_instances_that_share_a_uid_are_all_kept_but_a_repeat_only_once(receiver, series):
    for each in series:
        each.SOPInstanceUID = "1.2.3"

    assert send(receiver, series + series) == [0] * 12
    assert receiver.kept() == numbers(series)
    assert not receiver.incomplete()


@pytest.mark.parametrize("odd", [uid.JPEG2000MCLossless, uid.MPEG4HP41, "1.2.3.4.5"])
def test_only_a_syntax_that_can_be_decoded_is_agreed(receiver, series, odd):
    plain = uid.ExplicitVRLittleEndian
    proposals = [[odd, plain], [odd], [uid.JPEGLosslessSV1, plain], [plain, uid.JPEGLosslessSV1]]

    with associated(receiver, series, proposals) as association:
        agreed = [each.transfer_syntax[0] for each in association.accepted_contexts]

    assert agreed == [plain, uid.JPEGLosslessSV1, plain]


def test_a_class_that_is_offered_in_no_such_syntax_is_declined(receiver, series):
    with associated(receiver, series, [[uid.MPEG4HP41]]) as association:
        assert [each.result for each in association.rejected_contexts] == [4]


def test_a_private_object_is_stored(receiver, series):
    series[0].SOPClassUID = "1.3.12.2.1107.5.9.1"

    assert send(receiver, series[:1]) == [0]
    assert receiver.kept() == numbers(series[:1])


@pytest.mark.parametrize("end", [lambda each: each.abort(), hang_up], ids=["abort", "hang-up"])
def test_every_series_of_a_cut_transfer_is_marked(receiver, series, tmp_path, end):
    send(receiver, series_of(tmp_path, "1.3"))
    with associated(receiver, series) as association:
        for each in series[:3] + series_of(tmp_path, "1.2")[:3]:
            association.send_c_store(each)
        assert receiver.incomplete() == {"1.2"}
        end(association)

    assert receiver.incomplete_after_transfers() == {"1.1", "1.2"}


@pytest.mark.parametrize(
    ("again", "mends"), [(slice(None), True), (slice(3, None), True), (slice(2), False)]
)
def test_sending_all_or_the_rest_mends_a_cut_series(receiver, series, again, mends):
    send(receiver, series[:3], abort=True)
    assert receiver.incomplete_after_transfers() == {"1.1"}

    send(receiver, series[again])

    assert receiver.incomplete() == (set() if mends else {"1.1"})


def test_a_parallel_transfer_that_ends_well_does_not_mend_another(receiver, series):
    with associated(receiver, series) as association:
        association.send_c_store(series[0])
        send(receiver, series[3:5], abort=True)
        eventually(lambda: any(receiver.folder.glob(".v1/gaps/*_cut_*")))
        association.send_c_store(series[1])

    assert receiver.incomplete_after_transfers() == {"1.1"}


def test_a_retry_mends_a_series_whose_first_sender_still_hangs(receiver, series):
    with associated(receiver, series) as stalled:
        stalled.send_c_store(series[0])
        send(receiver, series)
        hang_up(stalled)
    time.sleep(0.5)

    assert not receiver.incomplete()


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_an_instance_that_came_in_part_is_owed_even_by_a_transfer_of_its_own(
    receiver, series, syntax
):
    send(receiver, series[:2])
    with associated(receiver, series, [[syntax]]) as association:
        send_part(association, series[2])
        hang_up(association)
    eventually(receiver.incomplete)

    send(receiver, series[3:])
    assert receiver.incomplete() == {"1.1"}
    send(receiver, series[2:3])
    assert not receiver.incomplete()


def test_an_instance_over_the_limit_is_owed(receiver, series):
    series[0].PixelData = bytes(2**21)

    assert send(receiver, series[:1]) == [None]
    eventually(receiver.incomplete)
    send(receiver, series[1:])

    assert receiver.incomplete_after_transfers() == {"1.1"}


def test_an_unparsable_instance_marks_the_series_that_came_with_it(receiver, series, caplog):
    endless_sequence = b"\x08\x00\x40\x11SQ\0\0" + b"\xff" * 4 + b"\x01\x02\x03"

    with associated(receiver, series, [[uid.ExplicitVRLittleEndian]]) as association:
        for each in series[1:]:
            association.send_c_store(each)
        send_part(association, series[0], whole=endless_sequence)
        eventually(lambda: "not valid DICOM" in caplog.text)

    assert receiver.kept() == numbers(series[1:])
    assert receiver.incomplete() == {"1.1"}


@pytest.mark.parametrize("renewed", [lambda at: f"2.{at}", lambda at: f"2.{at // 3}", lambda _: ""])
def test_the_pieces_of_a_series_share_a_folder_but_its_namesake_has_its_own(
    receiver, series, tmp_path, renewed
):
    send(receiver, series_of(tmp_path, "1.2"))
    for at, each in enumerate(series):
        each.SeriesInstanceUID = renewed(at)

    assert send(receiver, series[:4]) + send(receiver, series[4:]) == [0] * 6
    assert [len(list(each.iterdir())) for each in receiver.folder.glob("[!.]*")] == [6, 6]


def test_a_cut_series_is_not_mended_by_a_copy_under_another_uid(receiver, series, tmp_path):
    send(receiver, series[:3], abort=True)
    receiver.incomplete_after_transfers()

    send(receiver, series_of(tmp_path, "1.2")[::-1])

    assert receiver.incomplete() == {"1.1"}


def test_an_instance_with_half_its_pixels_is_owed_though_others_share_its_uid(
    receiver, series, caplog
):
    for each in series:
        each.SOPInstanceUID = "1.2.3"
    send(receiver, series[:2])
    with associated(receiver, series, [[uid.ExplicitVRLittleEndian]]) as association:
        send_part(association, series[2], whole=encode(series[2], False, True)[:-1000])
        eventually(lambda: "not valid DICOM" in caplog.text)

    send(receiver, series[3:])
    assert receiver.incomplete() == {"1.1"}
    send(receiver, series[2:3])
    assert (receiver.kept(), receiver.incomplete()) == (numbers(series), set())


def stall(stack, receiver, series, kind):
    """Open a connection that stops short at some stage."""
    if kind in ("silent", "greeting"):
        connection = stack.enter_context(socket.create_connection((LOOPBACK, receiver.port)))
        connection.sendall(b"\x01\x00\x00\x00\x01\x00\x00" * (kind == "greeting"))
        return
    association = stack.enter_context(associated(receiver, series))
    stack.callback(hang_up, association)
    connection = association.dul.socket.socket
    if kind != "idle":
        association.send_c_store(series[0])
        connection.sendall(b"\x04\x00\x00\x01\x00\x00")
    if kind == "trickling":
        threading.Thread(target=trickle, args=[connection], daemon=True).start()


def trickle(connection):
    try:
        while connection.send(b"\0"):
            time.sleep(0.05)
    except OSError:
        return


KINDS = ["silent", "greeting", "idle", "mid-instance", "trickling"]


@pytest.mark.parametrize("kind", KINDS)
def test_stalled_senders_block_nobody(receiver, series, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(senders, "MAX_ASSOCIATIONS", 2)
    monkeypatch.setattr(senders, "STALLED_S", 0.5)
    with ExitStack() as stack:
        for _ in range(2):
            stall(stack, receiver, series, kind)

        assert send(receiver, series_of(tmp_path, "1.2")) == [0] * 6


def test_a_sender_is_asked_to_try_later_if_all_others_are_busy(receiver, series, monkeypatch):
    for name, value in {"MAX_ASSOCIATIONS": 1, "STALLED_S": 60, "SLOT_WAIT_S": 0}.items():
        monkeypatch.setattr(senders, name, value)

    with associated(receiver, series) as first, associated(receiver, series) as second:
        assert (second.is_rejected, second.acceptor.primitive.result) == (True, 2)
        assert first.send_c_store(series[0]).Status == 0


def test_stopping_waits_for_no_stalled_sender_and_marks_its_series(series, tmp_path):
    with ExitStack() as stack:
        before = set(threading.enumerate())
        with receiving(tmp_path / "spool") as receiver:
            for kind in KINDS:
                stall(stack, receiver, series, kind)

        assert len(list(receiver.folder.glob(".v1/gaps/*_cut_*"))) == 2
        eventually(lambda: all(each.daemon for each in set(threading.enumerate()) - before))


@pytest.mark.parametrize(("kind", "marked"), [("idle", set()), ("trickling", {"1.1"})])
def test_a_silent_sender_is_seen_off(series, tmp_path, monkeypatch, kind, marked):
    monkeypatch.setattr(senders, "IDLE_S", 1)
    monkeypatch.setattr(senders, "ANSWER_S", 2)
    with receiving(tmp_path / "spool") as receiver, ExitStack() as stack:
        if kind == "idle":
            stack.enter_context(associated(receiver, series)).send_c_store(series[0])
        else:
            stall(stack, receiver, series, kind)

        assert receiver.incomplete_after_transfers() == marked
