"""The receiver's network side: instances go to the spool, and no sender can hold up another."""

import logging
import math
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import A_RELEASE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from scansift.errors import ScansiftError
from scansift.serve.receiver.contexts import agree_on_syntaxes, declare_storage_services
from scansift.serve.receiver.instances import SeriesFolders, read_damaged_instance, read_instance
from scansift.serve.receiver.spool import Spool
from scansift.serve.receiver.transfer import Transfer
from scansift.serve.service import binding

log = logging.getLogger(__name__)

AE_TITLE = "SCANSIFT"
MAX_ASSOCIATIONS = 32
IDLE_S = 60  # A silent sender is then asked to leave,
ANSWER_S = 10  # and has this long to do so.
STALLED_S = 3  # It gives up its slot this soon, if a new sender needs it.
SLOT_WAIT_S = 20

# C-STORE statuses, from DICOM PS3.4 table B.2-1. Senders try again after "out of resources".
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_TRY_LATER = (2, 3, 2)  # PS3.8 table 9-21: transient, since a local limit is exceeded.
_PROGRESS_BYTES = 2**14  # Less than this, short of a whole message, is a trickle.
_TICK_S = 0.1


class _Sender:
    """One connection, from its first byte to its end."""

    def __init__(self, association: Association, transfer: Transfer, limit_mb: int) -> None:
        assert association.dul.socket
        self.association = association
        self.admitted = self.dropped = False
        self.last_progress = time.monotonic()
        self._socket = cast(socket.socket, association.dul.socket.socket)
        self._transfer = transfer
        self._limit_mb = limit_mb
        self._received = 0
        association.network_timeout_response = "A-RELEASE"
        association.bind(evt.EVT_DATA_RECV, self._count)
        association.bind(evt.EVT_DIMSE_RECV, self._reset_count)
        association.bind(evt.EVT_C_STORE, self._store)
        # This comes before our answer, so a sender that has it may rely on the state of its series.
        association.bind(evt.EVT_ACSE_RECV, self._end_if_released)

    def drop(self) -> None:
        """Cut the connection. An A-ABORT would wait behind a read that never returns."""
        self.dropped = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def end(self, *, released: bool) -> None:
        """End the transfer, noting any instance that came only in part."""
        message, self.association.dimse.message = self.association.dimse.message, None
        if message and (uid := message.command_set.get("AffectedSOPInstanceUID")):
            for context in self.association.accepted_contexts:
                if context.context_id == message.context_id:
                    syntax = context.transfer_syntax[0]
                    instance = read_damaged_instance(str(uid), message.data_set, syntax)
                    self._transfer.note_lost(instance)
        if incomplete := self._transfer.end(released=released):
            log.warning("A transfer was cut short, so %d series may be incomplete.", incomplete)

    def _end_if_released(self, event: evt.Event) -> None:
        if isinstance(cast(Any, event).primitive, A_RELEASE):
            self.end(released=True)

    def _count(self, event: evt.Event) -> None:
        before, self._received = self._received, self._received + len(event.data)
        if before // _PROGRESS_BYTES < self._received // _PROGRESS_BYTES:
            self.last_progress = time.monotonic()
        if before <= self._limit_mb * 2**20 < self._received:
            # No status can be sent before the instance has ended.
            log.warning("Refused an instance of over %d MB.", self._limit_mb)
            self.association.abort(block=False)

    def _reset_count(self, event: evt.Event) -> None:
        self._received, self.last_progress = 0, time.monotonic()

    def _store(self, event: evt.Event) -> int:
        self.last_progress = math.inf  # Our disk's time is not the sender's.
        try:
            return self._keep(event, cast(C_STORE, event.request))
        finally:
            self.last_progress = time.monotonic()

    def _keep(self, event: evt.Event, request: C_STORE) -> int:
        uid, file = str(request.AffectedSOPInstanceUID), event.encoded_dataset()
        try:
            instance = read_instance(uid, file)
        except Exception:  # The inflaters raise kinds of their own.
            syntax = event.context.transfer_syntax
            self._transfer.note_lost(read_damaged_instance(uid, request.DataSet, syntax))
            log.warning("Refused an instance that is not valid DICOM.")
            return CANNOT_UNDERSTAND
        try:
            self._transfer.store(instance, file)
        except OSError as error:
            log.error("Refused an instance that could not be written: %s.", error.strerror)
            return OUT_OF_RESOURCES
        return SUCCESS


class _Senders:
    """Gives out the slots, and clears away connections that have stalled or ended."""

    def __init__(self, spool: Spool, limit_mb: int) -> None:
        self._spool, self._folders, self._limit_mb = spool, SeriesFolders(spool), limit_mb
        self._all: dict[Association, _Sender] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def connect(self, event: evt.Event) -> None:
        """Start to track a new connection."""
        transfer = Transfer(self._spool, self._folders)
        with self._lock:
            self._all[event.assoc] = sender = _Sender(event.assoc, transfer, self._limit_mb)
            if self._closed.is_set():
                sender.drop()

    def admit(self, event: evt.Event) -> None:
        """Wait for a slot and agree on syntaxes, or else tell the sender to try later."""
        association = event.assoc
        caller = cast(Any, association.requestor.primitive).calling_ae_title
        if association.ae.require_calling_aet and caller not in association.ae.require_calling_aet:
            return  # pynetdicom refuses it next.
        deadline = time.monotonic() + SLOT_WAIT_S
        while not self._take_slot(self._all[association]):
            if self._closed.wait(_TICK_S) or time.monotonic() > deadline:
                log.warning("Asked a sender to try later: %d others are busy.", MAX_ASSOCIATIONS)
                association.acse.send_reject(*_TRY_LATER)
                association.kill()
                return
        if refused := agree_on_syntaxes(event):
            names = ", ".join(sorted({each.name for each in refused}))
            log.info("Declined transfer syntaxes that cannot be decoded: %r.", names)

    def watch(self) -> None:
        """Drop stalled and ended connections, until closed and every transfer has ended."""
        while not self._closed.is_set() or any(each.admitted for each in self._snapshot()):
            time.sleep(_TICK_S)
            for sender in self._snapshot():
                association = sender.association
                if association.ident and not association.is_alive():
                    sender.end(released=False)
                    sender.drop()
                    del self._all[association]
                elif time.monotonic() - sender.last_progress > IDLE_S + ANSWER_S:
                    sender.drop()

    def close(self) -> None:
        """Cut every connection, and any that comes later."""
        with self._lock:
            self._closed.set()
            for sender in self._snapshot():
                sender.drop()

    def _snapshot(self) -> list[_Sender]:
        """Return a copy of the list of senders, which other threads change."""
        return list(self._all.values())

    def _take_slot(self, sender: _Sender) -> bool:
        with self._lock:
            holders = [each for each in self._snapshot() if each.admitted and not each.dropped]
            if len(holders) >= MAX_ASSOCIATIONS:
                stalest = min(holders, key=lambda each: each.last_progress)
                if time.monotonic() - stalest.last_progress < STALLED_S:
                    return False
                log.warning("Dropped a stalled sender to make room for another.")
                stalest.drop()
            sender.admitted, sender.last_progress = True, time.monotonic()
            return True


def application_entity(callers: Sequence[str]) -> AE:
    """Set up our side of every association. With no `callers`, anyone may connect."""
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(AE_TITLE)
    entity.add_supported_context(Verification)
    entity.maximum_associations = sys.maxsize  # It would count connections that never speak.
    entity.maximum_pdu_size = 2**17  # Progress shows only as each one ends.
    entity.network_timeout, entity.acse_timeout = IDLE_S, ANSWER_S
    try:
        entity.require_calling_aet = [caller.strip() for caller in callers]
    except ValueError as error:
        raise ScansiftError(
            f"An AE title has 1 to 16 ASCII characters and no backslash: {list(callers)}."
        ) from error
    return entity


@contextmanager
def receiving(entity: AE, host: str, port: int, spool: Spool, limit_mb: int) -> Iterator[int]:
    """Fill the spool until the block ends, which cuts any transfer under way. Yield the port."""
    senders = _Senders(spool, limit_mb)
    handlers: list[Any] = [
        (evt.EVT_CONN_OPEN, senders.connect),
        (evt.EVT_REQUESTED, senders.admit),
        (evt.EVT_SOP_COMMON, declare_storage_services),
        (evt.EVT_REJECTED, _note_refusal),
    ]
    with binding(host, port):
        server = entity.start_server((host, port), block=False, evt_handlers=handlers)
    assert server is not None
    server.socket.listen()  # type: ignore[union-attr]  # The default backlog is only 5.
    watcher = threading.Thread(target=senders.watch, daemon=True)
    watcher.start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        senders.close()
        watcher.join(ANSWER_S)


def _note_refusal(event: evt.Event) -> None:
    caller = event.assoc.requestor
    log.warning("Refused the caller %r at %s.", caller.ae_title, caller.address)
