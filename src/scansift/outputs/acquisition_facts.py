"""The facts of an acquisition that a protocol can limit."""

from collections.abc import Callable
from math import isclose
from operator import attrgetter
from typing import Any, NamedTuple

from scansift.records import PLANES, Result


class Fact(NamedTuple):
    """One fact.

    Attributes:
        read: Gives a row's value, or None if it does not state one.
        slack: How far from the usual value a drafted limit lies, as a share. None drafts no limit.
        choices: All that a text can be, if that is known.
    """

    words: str
    read: Callable[[Result], Any]
    unit: str = ""
    slack: float | None = None
    is_text: bool = False
    choices: tuple[str, ...] = ()

    def spelled(self, value: float | str) -> str:
        """Write a value with its unit."""
        return value if isinstance(value, str) else f"{value:g} {self.unit}".strip()


def _stated(field: str, scale: float | None = None) -> Callable[[Result], Any]:
    def read(row: Result) -> Any:
        value = row.scan.header.get(field) if row.scan else None
        return value * scale if scale and value is not None else value

    return read


def _text(
    words: str, read: Callable[[Result], Any], choices: str = "", *, is_drafted: bool = False
) -> Fact:
    return Fact(words, read, "", 0 if is_drafted else None, True, tuple(choices.split()))


def _nominal_tesla(row: Result) -> float | None:
    """Round to the half tesla that a magnet is sold as: a 3 T one may state 2.89."""
    if (tesla := row.field_strength_t) is None:
        return None
    nominal = round(2 * tesla) / 2
    return nominal if isclose(nominal, tesla, rel_tol=0.05) else tesla


def _slices(row: Result) -> int | None:
    """Count the slices that the scanner took, though a file's axes have been reordered since."""
    if not row.shape or row.plane == row.stored_plane or not (row.plane and row.affine):
        return row.shape and row.shape[2]
    steps = row.affine[4 * PLANES.index(row.plane) :][:3]
    return row.shape[max(range(3), key=lambda axis: abs(steps[axis]))]


def _highest_b_value(row: Result) -> float | None:
    return max(_stated("bvals")(row) or (), default=None)


FACTS = {
    "field_strength_t": Fact("field strength", _nominal_tesla, "T", 0.1),
    "repetition_time_ms": Fact("repetition time", attrgetter("repetition_time_ms"), "ms", 0.25),
    "echo_time_ms": Fact("echo time", attrgetter("echo_time_ms"), "ms", 0.25),
    "inversion_time_ms": Fact("inversion time", attrgetter("inversion_time_ms"), "ms", 0.25),
    "flip_angle_degrees": Fact("flip angle", _stated("FlipAngle"), "degrees", 0.1),
    "volumes": Fact("number of volumes", attrgetter("volumes"), slack=0.1),
    "slices": Fact("number of slices", _slices, slack=0.25),
    "slice_thickness_mm": Fact("slice thickness", _stated("SliceThickness"), "mm"),
    "b_value": Fact("highest b-value", _highest_b_value, "s/mm²", 0.1),
    "echo_train_length": Fact("echo train length", _stated("EchoTrainLength"), slack=0.25),
    "pixel_bandwidth_hz": Fact("pixel bandwidth", _stated("PixelBandwidth"), "Hz", 0.25),
    "multiband_factor": Fact("multiband factor", _stated("MultibandAccelerationFactor"), "", 0.1),
    "parallel_factor": Fact("parallel factor", _stated("ParallelReductionFactorInPlane"), "", 0.1),
    "labelling_delay_ms": Fact(
        "post-labelling delay", _stated("PostLabelingDelay", 1e3), "ms", 0.1
    ),
    "tube_voltage_kv": Fact("tube voltage", _stated("KVP"), "kV", 0.1),
    "acquisition_type": _text("acquisition type", _stated("MRAcquisitionType"), is_drafted=True),
    "phase_encoding": _text(
        "phase encoding", _stated("PhaseEncodingDirection"), "i i- j j- k k-", is_drafted=True
    ),
    "phase_axis": _text(
        "phase axis",
        _stated("InPlanePhaseEncodingDirectionDICOM"),
        "row col column",
        is_drafted=True,
    ),
    "coil": _text("coil", _stated("ReceiveCoilName"), is_drafted=True),
    "kernel": _text("kernel", _stated("ConvolutionKernel"), is_drafted=True),
    "tracer": _text("tracer", _stated("TracerName"), is_drafted=True),
    "manufacturer": _text("manufacturer", attrgetter("manufacturer")),
    "scanner_model": _text("scanner model", attrgetter("scanner_model")),
    "software": _text("software", _stated("SoftwareVersions")),
}
"""By their names in a protocol file."""
