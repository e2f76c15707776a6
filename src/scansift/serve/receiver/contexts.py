"""Negotiate which SOP classes the receiver accepts, and in which transfer syntaxes."""

from collections import defaultdict

from pydicom.pixels.decoders.base import get_decoder
from pydicom.uid import UID
from pynetdicom import evt
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.presentation import build_context
from pynetdicom.service_class import ServiceClass, StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

_STORAGE_SERVICE = UID("1.2.840.10008.4.2")  # DICOM PS3.4, section B.3.1.3.


def agree_on_syntaxes(event: evt.Event) -> list[UID]:
    """Take each proposal in its first syntax that we decode, so that senders seldom transcode.

    Returns:
        The syntaxes of the proposals that will be refused, having no such syntax.
    """
    supported: defaultdict[UID, list[UID]] = defaultdict(list)
    refused = []
    for context in event.assoc.requestor.requested_contexts:
        if context.abstract_syntax and _is_stored(context.abstract_syntax):
            choice = [each for each in context.transfer_syntax if _can_decode(each)][:1]
            supported[context.abstract_syntax] += choice
            if choice:
                context.transfer_syntax = list(choice)
            else:
                refused += context.transfer_syntax
    event.assoc.acceptor.supported_contexts = [
        *event.assoc.acceptor.supported_contexts,
        *(build_context(kind, list(syntaxes) or None) for kind, syntaxes in supported.items()),
    ]
    return refused


def declare_storage_services(event: evt.Event) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """Accept private SOP classes too, so that none blocks a sender. They get `skipped` rows."""
    items = {}
    for context in event.assoc.requestor.requested_contexts:
        if (kind := context.abstract_syntax) and _is_stored(kind):
            items[kind] = item = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = kind, _STORAGE_SERVICE
    return items


def _is_stored(kind: UID) -> bool:
    service = uid_to_service_class(kind)
    return service is ServiceClass or issubclass(service, StorageServiceClass)


def _can_decode(syntax: UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False
