"""Estimate motion on one scale for every site, so that moved references cannot hide it."""

from functools import cache
from pathlib import Path

import msgspec

from scansift.records import Floats

SHIPPED = Path(__file__).with_suffix(".json")


class MotionGauge(msgspec.Struct, frozen=True):
    """A logistic regression of simulated motion on one encoder's later stages, at one size."""

    encoder_digest: str
    size_px: int
    offset: float
    weights: tuple[float, ...]


def motion_log_odds(texture: Floats, encoder_digest: str, size_px: int) -> float | None:
    """Return the log odds that a scan has moved, or None if the gauge cannot read its texture."""
    gauge = _shipped()
    if (encoder_digest, size_px) != (gauge.encoder_digest, gauge.size_px):
        return None
    return float(texture.mean(axis=0)[-len(gauge.weights) :] @ gauge.weights + gauge.offset)


@cache
def _shipped() -> MotionGauge:
    return msgspec.json.decode(SHIPPED.read_bytes(), type=MotionGauge)
