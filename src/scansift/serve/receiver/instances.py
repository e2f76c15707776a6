"""Which series an instance belongs to, though an anonymiser has renewed or blanked its UID."""

import threading
import zlib
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, NamedTuple

from pydicom.filereader import data_element_generator
from pydicom.uid import UID

from scansift.io.dicom.elements import Elements
from scansift.io.dicom.files import parse
from scansift.io.dicom.tags import TEXTS, Tag
from scansift.patient import hash_fields
from scansift.serve.receiver.spool import Cause, Spool, safe_name

_TITLE = (
    *(Tag.PATIENT_ID, Tag.PATIENT_NAME, TEXTS["StudyDate"]),
    *(Tag.MODALITY, Tag.SERIES_NUMBER, Tag.SERIES_DESCRIPTION),
)
_HEADER_BYTES = 2**22
_REMEMBERED_SERIES = 128


class Instance(NamedTuple):
    """What tells one instance from the others.

    Attributes:
        uid, series: As `safe_name` gives them. `series` is empty if the header gives none.
        title: Stands for the patient, the day, and the series' number and description.
        slot: Stands for its place in the series, or is empty.
    """

    uid: str
    series: str
    title: str
    slot: str

    @property
    def name(self) -> str:
        """Some anonymisers give every instance the same UID."""
        return f"{self.uid}-{self.slot}" if self.slot else self.uid


def whole_instance(uid: str, file: bytes) -> Instance:
    """Read a header as the reader will, and raise if it is cut short or malformed."""
    data_set = parse(file)
    if data_set.end > len(data_set.buffer):
        raise EOFError
    return _instance(uid, data_set.elements)


def salvaged_instance(uid: str, data_set: BytesIO | None, syntax: UID) -> Instance:
    """Read what can be read of one that is cut short, or damaged further on."""
    header, content = Elements("<"), data_set.getvalue() if data_set else b""
    with suppress(Exception):  # pydicom raises many kinds
        if syntax.is_deflated:
            content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, _HEADER_BYTES)
        layout = syntax.is_implicit_VR, syntax.is_little_endian
        elements: Any = data_element_generator(
            BytesIO(content), *layout, lambda tag, *_: tag > Tag.POSITION
        )
        for each in elements:
            if isinstance(each.value, bytes) and len(each.value) == each.length:
                header.values[each.tag] = each.value
    return _instance(uid, header)


def _instance(uid: str, header: Elements) -> Instance:
    series, place = header.code(Tag.SERIES), header.raw(Tag.INSTANCE_NUMBER)
    place = place or header.raw(Tag.POSITION)
    return Instance(
        safe_name(uid),
        safe_name(series) if series else "",
        hash_fields(*map(header.raw, _TITLE)),
        hash_fields(header.raw(Tag.ACQUISITION_NUMBER), place) if place else "",
    )


@dataclass
class _Folder:
    name: str
    title: str
    uids: set[str] = field(default_factory=set)
    slots: set[str] = field(default_factory=set)


class Folders:
    """Gathers the pieces of a series in one folder, since each folder is read alone.

    To gather too much does no harm: the reader tells apart the series that share a folder.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._recent: OrderedDict[str, _Folder] = OrderedDict()
        self._lock = threading.Lock()

    def place(self, instance: Instance) -> tuple[str, bool]:
        """Name an instance's folder, and say whether one has come for its slot before."""
        uid = instance.series or instance.uid
        with self._lock:
            folder = self._known(uid, instance) or _Folder(uid, instance.title)
            self._recent[folder.name] = folder
            self._recent.move_to_end(folder.name)
            if len(self._recent) > _REMEMBERED_SERIES:
                self._recent.popitem(last=False)
            is_repeat = not instance.slot or instance.slot in folder.slots
            folder.uids.add(uid)
            folder.slots.add(instance.slot)
            return folder.name, is_repeat

    def _known(self, uid: str, instance: Instance) -> _Folder | None:
        latest_first = list(reversed(self._recent.values()))
        for folder in latest_first:
            if uid in folder.uids:
                return folder
        alike = next((each for each in latest_first if each.title == instance.title), None)
        return alike if alike and self._takes(alike, uid, instance) else None

    def _takes(self, folder: _Folder, uid: str, instance: Instance) -> bool:
        if len(folder.uids) >= max(2, len(folder.slots)):  # Each has had a UID of its own.
            return True
        # A cut series may come again under a new UID, which would not mend the first.
        is_cut = any(gap.cause is Cause.CUT for gap in self._spool.gaps(folder.name))
        is_free = bool(instance.slot) and instance.slot not in folder.slots
        return is_free and not is_cut and not self._spool.files(uid)
