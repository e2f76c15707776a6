"""Protocols of images that were computed from scans: masks and maps."""

import numpy as np

from scansift.train.simulate.functional import echo_planar
from scansift.train.simulate.protocol import Dice, Protocol
from scansift.train.simulate.signals import Spins
from scansift.train.simulate.structural import structural, t1w
from scansift.train.simulate.tissues import (
    ARTERIES,
    BRAIN,
    DISEASE,
    FLUID,
    GREY,
    OUTSIDE,
    UPTAKE,
    VEINS,
    T,
)

_INSIDE = [*BRAIN, *DISEASE, *VEINS[1:], T.SMALL_ARTERY, T.PLEXUS, T.VENTRICLE, T.CSF]


def tissue_map(dice: Dice) -> Protocol:
    """One tissue's probability or thickness."""
    choices = [GREY, GREY, [T.CORTEX], [T.WHITE, T.DEEP_VEIN], [T.WHITE], FLUID[:2]]
    signal = np.zeros(len(T))
    signal[choices[int(dice(0, len(choices)))]] = 1
    signal[[T.THALAMUS, T.PALLIDUM]] *= dice(0.2, 1)
    return Protocol(
        signal,
        pixel_mm=dice(0.8, 2.2),
        thickness_mm=dice(1, 3),
        blur_mm=dice(0.3, 2.5) * dice.chance(0.6),
        texture=dice(0, 0.2) * dice.chance(0.25),
        vessels=0,
        stripped=dice.chance(0.5),
    )


def binary_mask(dice: Dice) -> Protocol:
    """The brain, the head or a lesion, perhaps resampled so that its edge is soft."""
    signal = np.zeros(len(T))
    signal[_INSIDE + (OUTSIDE + FLUID + [T.DURA] if dice.chance(0.3) else []) + [T.ARTERY]] = 1
    if dice.chance(0.25):
        signal = np.isin(np.arange(len(T)), DISEASE).astype(float)
    return Protocol(signal, pixel_mm=dice(0.8, 3.5), thickness_mm=0, texture=0, vessels=0)


def label_map(dice: Dice) -> Protocol:
    """A segmentation: flat regions of arbitrary value."""
    signal = dice.generator.random(len(T)) ** dice(1, 3)
    signal[[T.AIR, *([*OUTSIDE, T.CSF, T.DURA, T.EYE] if dice.chance(0.7) else [])]] = 0
    return Protocol(signal, pixel_mm=dice(0.8, 2), thickness_mm=0, texture=0, vessels=0)


def statistical_map(dice: Dice) -> Protocol:
    """Smooth signed blobs within the brain, often thresholded."""
    signal = np.zeros(len(T))
    signal[GREY] = dice(0, 0.7)
    return Protocol(
        signal,
        pixel_mm=dice(2, 4) if dice.chance(0.85) else dice(4, 10),
        blur_mm=dice(0, 4),
        pattern=dice(0.3, 1.5),
        noise=dice(0, 1),
        signed=dice.chance(0.8),
        threshold=dice(0.3, 1.5) * dice.chance(0.4),
        stripped=dice.chance(0.9),
        series=dice.chance(0.15),
        second=signal + dice(-1, 1),
    )


def relaxation_map(dice: Dice) -> Protocol:
    """A relaxation time or its inverse, as fitted voxel by voxel."""
    spins = Spins.draw(dice)
    times = (spins.t1, spins.t1, spins.t2.clip(0, dice(150, 500)), spins.t2_star.clip(0, 150))
    values = times[int(dice(0, len(times)))] ** (1 if dice.chance(0.65) else -1)
    protocol = structural(dice, values * (spins.density > 0.2), thin=True, fat_suppressed=0)
    protocol.bias, protocol.static = 0.02, dice(0.3, 1.5) * dice.chance(0.6)
    return protocol


def subtraction(dice: Dice) -> Protocol:
    """After contrast agent minus before: vessels and tumours on noise."""
    spins, tr, flip = Spins.draw(dice), dice(7, 25), dice(12, 35)
    before, after = (each.gradient_echo(tr, 3, flip) for each in (spins, spins.enhanced(dice)))
    return Protocol(
        (after - before) / before[T.WHITE],
        pixel_mm=dice(0.6, 1.4),
        thickness_mm=dice(1, 5),
        noise=dice.scale(0.02, 0.15),
        signed=True,
        threshold=-1 if dice.chance(0.5) else 0,
    )


def vascular_map(dice: Dice) -> Protocol:
    """Blood volume from a bolus, or a series' variance: vessels outshine the cortex."""
    signal = dice.vary(UPTAKE, 0.15) ** dice(0.4, 1)
    signal[[*ARTERIES, *VEINS[:2], T.PLEXUS]] = dice.vary(np.full(5, dice(2, 6)), 0.3)
    signal[FLUID] = dice(0, 0.4) if dice.chance(0.6) else dice(1.5, 4)
    protocol = echo_planar(dice, signal, dice(1.6, 3.5))
    protocol.noise, protocol.texture = dice.scale(0.05, 0.3), dice(0.1, 0.35)
    protocol.vessels, protocol.stripped = dice(1.5, 3), dice.chance(0.6)
    return protocol


def phase(dice: Dice) -> Protocol:
    """A phase image, raw or filtered."""
    signal = dice.generator.normal(0, dice.scale(0.005, 0.1), len(T))
    signal[[*VEINS, T.PALLIDUM, T.STRIATUM]] += dice(-0.4, 0.4)
    signal[T.AIR] = 0
    return Protocol(
        signal,
        pixel_mm=dice(0.7, 3.6),
        thickness_mm=dice(1, 4),
        pattern=dice.scale(0.02, 2),
        noise=dice.scale(0.005, 0.08),
        signed=True,
        wrapped=True,
        static=dice(0.5, 2) * dice.chance(0.75),
        stripped=dice.chance(0.25),
        masked=dice.chance(0.15),
        series=dice.chance(0.15),
    )


def off_resonance(dice: Dice) -> Protocol:
    """A field map in hertz: a smooth signed field."""
    return Protocol(
        np.zeros(len(T)),
        pixel_mm=dice(2, 4),
        blur_mm=dice(4, 14),
        pattern=1,
        noise=dice.scale(0.001, 0.03),
        signed=True,
        stripped=dice.chance(0.4),
        masked=dice.chance(0.5),
    )


def anisotropy(dice: Dice) -> Protocol:
    """Fractional anisotropy: uneven bright tracts, and noise around the brain."""
    signal = np.full(len(T), dice(0.15, 0.35))
    signal[[T.WHITE, T.DEEP_VEIN, T.PALLIDUM, T.THALAMUS]] = 1, 1, 0.6, 0.6
    signal[FLUID] *= 0.6
    signal[OUTSIDE], signal[T.AIR] = dice(0, 1), 0
    return Protocol(
        signal,
        pixel_mm=dice(1.2, 3),
        thickness_mm=dice(2, 4),
        texture=dice(0.05, 0.2),
        first_fibres=dice(0.25, 0.55),
        noise=dice(0.03, 0.14),
        static=dice(0, 1),
        stripped=dice.chance(0.6),
        masked=dice.chance(0.7),
    )


def filtered(dice: Dice) -> Protocol:
    """The edges of a scan, perhaps thresholded."""
    protocol = t1w(dice)
    protocol.edges, protocol.threshold = True, dice(0, 0.15) * dice.chance(0.5)
    return protocol
