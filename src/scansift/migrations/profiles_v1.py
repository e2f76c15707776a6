"""Read the references of a profile of format 1, which scansift 0.1.0 wrote.

It has the arrays of format 2, but no id, label or protocol of any reference.
"""

from collections.abc import Sequence

from scansift.screening.features import QcFeatures
from scansift.screening.protocol import ScanProtocol
from scansift.screening.qc_scan import QcScan
from scansift.screening.references import References
from scansift.screening.selection import find_degraded


def read_references(
    number: int, label: str, features: Sequence[QcFeatures], false_alarm_rate: float
) -> References:
    """Make the references of the profile's group `number`, giving each the group's label."""
    scans = [
        QcScan(f"saved {number}.{index}", each, ScanProtocol(each.plane), label)
        for index, each in enumerate(features)
    ]
    # That release kept moved and noisy references, which must not widen what passes.
    return References(scans, false_alarm_rate, frozenset(find_degraded(scans, false_alarm_rate)))
