"""Protocols of CT, PET and SPECT, from tables."""

import numpy as np

from scansift.prep.intensity import CT_WINDOW_HU
from scansift.records import Floats
from scansift.train.simulate.protocol import Dice, Protocol
from scansift.train.simulate.tissues import (
    ARTERIES,
    BRAIN,
    GREY,
    HOUNSFIELD,
    OUTSIDE,
    UPTAKE,
    VEINS,
    T,
)


def _signal(hounsfield: float) -> float:
    return 1 + hounsfield / 1000


def computed_tomography(dice: Dice) -> Protocol:
    """In Hounsfield units, shifted by 1024, or windowed as for a screen."""
    units = dice.vary(HOUNSFIELD, 0.08)
    units[T.AIR], units[T.MARROW] = -1000, dice(250, 1000)
    if dice.chance(0.2):
        units[ARTERIES + VEINS[:2] + [T.TUMOUR]] += dice.scale(30, 300)
    units[T.PLEXUS] += dice(0, 120) * dice.chance(0.3)
    protocol = Protocol(
        1 + units / 1000,
        pixel_mm=dice(0.5, 1.5) if dice.chance(0.65) else dice(1.5, 5),
        thickness_mm=dice(0.6, 6),
        blur_mm=dice(0, 0.8) if dice.chance(0.93) else dice(1, 3),
        texture=0.001,
        bias=dice(0, 0.002),
        noise=dice.scale(0.0015, 0.012) if dice.chance(0.92) else dice(0.03, 0.2),
        signed=True,
        series=dice.chance(0.03),
    )
    kind = dice(0, 1)
    if kind < 0.38:
        protocol.black, protocol.white = map(_signal, CT_WINDOW_HU)
        protocol.hounsfield, protocol.stripped = dice.chance(0.9), dice.chance(0.12)
    elif kind < 0.66:
        protocol.black, protocol.white = _signal(dice(-30, 8)), _signal(dice.scale(60, 170))
        protocol.stripped = dice.chance(0.25)
    elif kind < 0.7:
        protocol.black, protocol.white = _signal(dice(-700, -150)), _signal(dice(400, 1500))
    return protocol


def emission(dice: Dice, uptake: Floats) -> Protocol:
    """A PET scan of any tracer, or a smooth average of many."""
    return Protocol(
        uptake,
        pixel_mm=dice(1, 3),
        thickness_mm=dice(3, 8),
        blur_mm=dice(1.2, 3.4) if dice.chance(0.8) else dice(3.4, 6),
        texture=dice(0.02, 0.1),
        bias=dice(0.01, 0.1),
        noise=dice.scale(0.01, 0.2),
        counting_noise=dice.chance(0.85),
        signed=dice.chance(0.25),
        stripped=dice.chance(0.12),
        series=dice.chance(0.08),
        second=uptake * dice(0.8, 1.4),
    )


def glucose(dice: Dice) -> Protocol:
    """FDG: grey matter is bright, and the scalp shows faintly."""
    uptake = dice.vary(UPTAKE, 0.1)
    uptake[T.WHITE] = uptake[T.DEEP_VEIN] = dice(0.2, 0.45)
    uptake[OUTSIDE] *= dice.scale(0.6, 2.8)
    uptake[T.CSF] = dice(0.05, 0.5)  # Scatter and spill-over fill the maps' wide sulci.
    uptake[T.TUMOUR] *= dice.scale(0.4, 2)
    return emission(dice, uptake)


def other_tracer(dice: Dice) -> Protocol:
    """PET that binds in the striatum, in white matter, or hardly in the brain at all."""
    uptake, kind = dice.vary(UPTAKE, 0.15), dice(0, 1)
    uptake[BRAIN + VEINS[1:] + [T.SMALL_ARTERY]] = 1
    uptake[OUTSIDE] = dice.vary(np.full(len(OUTSIDE), dice(0.15, 0.8)), 0.3)
    if kind < 0.3:
        uptake[[T.STRIATUM, T.PALLIDUM]] = dice(2.5, 7), dice(1.5, 3)
        uptake[T.WHITE] = dice(0.7, 1.1)
    elif kind < 0.85:  # Amyloid, from none in the cortex to more than in white matter.
        uptake[GREY] = dice(0.35, 1) if dice.chance(0.7) else dice(1, 1.6)
        uptake[T.CEREBELLUM] = dice(0.4, 0.6)
    else:
        uptake[[*OUTSIDE, T.VEIN]] = dice(0.8, 2.5)
        uptake[T.TUMOUR] = dice(2, 5)
    return emission(dice, uptake)


def single_photon(dice: Dice) -> Protocol:
    """SPECT of perfusion, which is FDG seen through a blur, or of the striatum."""
    protocol = glucose(dice)
    if dice.chance(0.35):
        protocol.first[BRAIN], protocol.first[[T.STRIATUM, T.PALLIDUM]] = 1, dice(4, 12)
    protocol.pixel_mm, protocol.blur_mm = dice(2, 4.5), dice(3.5, 7)
    protocol.thickness_mm, protocol.noise = dice(8, 14), dice.scale(0.02, 0.2)
    return protocol
