"""Find which series an instance belongs to, though an anonymiser has renewed or blanked its UID."""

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

_SERIES_KEY_TAGS = (
    *(Tag.PATIENT_ID, Tag.PATIENT_NAME, TEXTS["StudyDate"]),
    *(Tag.MODALITY, Tag.SERIES_NUMBER, Tag.SERIES_DESCRIPTION),
)
_HEADER_BYTES = 2**22
_REMEMBERED_SERIES = 128


class Instance(NamedTuple):
    """What tells one instance from the others.

    Attributes:
        uid, series: As `safe_name` gives them. `series` is empty if the header gives none.
        series_key: A hash of the patient, the day, and the series' number and description.
        position: A hash of its number or position in the series, or empty.
    """

    uid: str
    series: str
    series_key: str
    position: str

    @property
    def name(self) -> str:
        """Its UID and position, since some anonymisers give every instance the same UID."""
        return f"{self.uid}-{self.position}" if self.position else self.uid


def read_instance(uid: str, file: bytes) -> Instance:
    """Read a header as the reader will, and raise if it is cut short or malformed."""
    data_set = parse(file)
    if data_set.end > len(data_set.buffer):
        raise EOFError
    return _instance(uid, data_set.elements)


def read_damaged_instance(uid: str, data_set: BytesIO | None, syntax: UID) -> Instance:
    """Read what can be read of an instance that is cut short, or damaged further on."""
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
    series = header.code(Tag.SERIES)
    position = header.raw(Tag.INSTANCE_NUMBER) or header.raw(Tag.POSITION)
    return Instance(
        safe_name(uid),
        safe_name(series) if series else "",
        hash_fields(*map(header.raw, _SERIES_KEY_TAGS)),
        hash_fields(header.raw(Tag.ACQUISITION_NUMBER), position) if position else "",
    )


@dataclass
class _Folder:
    name: str
    series_key: str
    uids: set[str] = field(default_factory=set)
    positions: set[str] = field(default_factory=set)


class SeriesFolders:
    """Gathers the pieces of a series in one folder, since each folder is read alone.

    To gather too much does no harm: the reader tells apart the series that share a folder.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._recent: OrderedDict[str, _Folder] = OrderedDict()
        self._lock = threading.Lock()

    def assign(self, instance: Instance) -> tuple[str, bool]:
        """Name an instance's folder, and say whether one has come for its position before."""
        uid = instance.series or instance.uid
        with self._lock:
            folder = self._find(uid, instance) or _Folder(uid, instance.series_key)
            self._recent[folder.name] = folder
            self._recent.move_to_end(folder.name)
            if len(self._recent) > _REMEMBERED_SERIES:
                self._recent.popitem(last=False)
            is_repeat = not instance.position or instance.position in folder.positions
            folder.uids.add(uid)
            folder.positions.add(instance.position)
            return folder.name, is_repeat

    def _find(self, uid: str, instance: Instance) -> _Folder | None:
        latest_first = list(reversed(self._recent.values()))
        for folder in latest_first:
            if uid in folder.uids:
                return folder
        alike = next((f for f in latest_first if f.series_key == instance.series_key), None)
        return alike if alike and self._belongs_in(alike, uid, instance) else None

    def _belongs_in(self, folder: _Folder, uid: str, instance: Instance) -> bool:
        """Tell whether an instance with a new series UID continues a folder of the same key."""
        if len(folder.uids) >= max(2, len(folder.positions)):  # Each has had a UID of its own.
            return True
        # A cut series may come again under a new UID, which would not complete the first.
        is_cut = any(gap.cause is Cause.CUT for gap in self._spool.gaps(folder.name))
        is_free = bool(instance.position) and instance.position not in folder.positions
        return is_free and not is_cut and not self._spool.files(uid)
