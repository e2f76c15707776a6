"""Decide which of a scan's stated times can be believed."""

import math
from collections.abc import Container, Mapping
from typing import Any

from scansift.classes import PERFUSION

REPETITION_TIME = "RepetitionTime"

# Beyond these, milliseconds were written as seconds.
_LONGEST_S = {
    **dict.fromkeys((REPETITION_TIME, "RepetitionTimePreparation", "RepetitionTimeExcitation"), 30),
    **dict.fromkeys(("InversionTime", "PostLabelingDelay", "LabelingDuration"), 10),
    **dict.fromkeys(("EchoTime", "EchoTime1", "EchoTime2"), 1.2),
    "BolusCutOffDelayTime": 10,
    "TotalReadoutTime": 2,
    "EffectiveEchoSpacing": 0.05,
}
_SHORTEST_STEP_S = 0.01
DEFAULT_STEP = 1  # ITK, nibabel and FSL write it when they know none
_SAME_TIME = 0.01


def is_in_milliseconds(name: str, value: object) -> bool:
    """Tell whether a field's value is too long a time to be in seconds, as BIDS has them."""
    times = value if isinstance(value, list) else [value]
    longest = _LONGEST_S.get(name, math.inf)
    return any(isinstance(each, int | float) and each > longest for each in times)


def believed_times(
    sidecar: Mapping[str, Any], step: float = 0, unit_s: float | None = None
) -> tuple[dict[str, Any], dict[str, str]]:
    """Set a sidecar against the time step of its image's header.

    Returns:
        The sidecar with only credible times in it, and what was found of each that it lacks.
    """
    found = {
        name: f"Its sidecar gives {name} {value} s, which is too long to be true."
        for name, value in sidecar.items()
        if is_in_milliseconds(name, value)
    }
    stated, echo = sidecar.get(REPETITION_TIME), sidecar.get("EchoTime")
    has_step = 0 < step < math.inf and step != DEFAULT_STEP
    step_s = round(step * (unit_s or 1), 6)
    if isinstance(stated, int | float):
        # Headers often name the wrong unit, and then still bear the sidecar out.
        readings = (step_s, step, step / 1000)
        if step and stated <= _SHORTEST_STEP_S:
            found[REPETITION_TIME] = (
                f"Its sidecar gives {stated:g} s, which is too short to be true."
            )
        elif "EchoTime" in found and isinstance(echo, int | float) and echo < stated:
            found[REPETITION_TIME] = f"Its repetition time of {stated:g} may be milliseconds too."
        if has_step and not any(math.isclose(stated, s, rel_tol=_SAME_TIME) for s in readings):
            found[REPETITION_TIME] = (
                f"Its sidecar gives a repetition time of {stated:g} s, and its header {step_s:g} s."
            )
    elif stated is not None and stated != "n/a":
        found[REPETITION_TIME] = f"Its sidecar gives {stated!r} for the repetition time."
    elif "VolumeTiming" not in sidecar and step:
        if has_step and unit_s and _SHORTEST_STEP_S < step_s <= _LONGEST_S[REPETITION_TIME]:
            return _without(sidecar, found) | {REPETITION_TIME: step_s}, found
        cause = (
            "what programs write when they know none" if step == DEFAULT_STEP else "not credible"
        )
        cause = cause if unit_s else "in no stated unit"
        found[REPETITION_TIME] = f"The time step of {step:g} in its header is {cause}."
    return _without(sidecar, found), found


def against_header(
    sidecar: dict[str, Any], header: Mapping[str, Any], label: str | None
) -> tuple[dict[str, Any], str | None]:
    """Check dcm2niix's repetition time, which it measures, against the one that is stated.

    Returns:
        The sidecar, and the conflict if it matters: only a BOLD run is analysed by that time.
    """
    stated, measured = header.get(REPETITION_TIME), sidecar.get(REPETITION_TIME)
    if not (stated and measured) or math.isclose(stated, measured, rel_tol=_SAME_TIME):
        return sidecar, None
    if label == PERFUSION:  # It is analysed by the time between volumes, which is often longer.
        return {"RepetitionTimeExcitation": stated} | sidecar, None
    if label != "BOLD":
        return sidecar | {REPETITION_TIME: stated}, None
    conflict = f"Its headers state {stated:g} s, but its volumes lie {measured:g} s apart."
    return _without(sidecar, [REPETITION_TIME]), conflict


def _without(sidecar: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in sidecar.items() if name not in names}
