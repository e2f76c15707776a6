"""Protocols of the coarse MR classes: diffusion, BOLD and perfusion."""

import numpy as np

from scansift.records import Floats
from scansift.train.simulate.protocol import Dice, Protocol
from scansift.train.simulate.signals import Spins, relative
from scansift.train.simulate.tissues import (
    ARTERIES,
    FATTY,
    FLUID,
    OUTSIDE,
    UPTAKE,
    VEINS,
    T,
)


def echo_planar(dice: Dice, signal: Floats, pixel_mm: float) -> Protocol:
    """Add what all echo-planar scans share: no fat, distortion and a ghost."""
    signal = relative(signal)
    signal[FATTY] *= dice.scale(0.03, 0.35)
    signal[OUTSIDE] *= dice(0.4, 1.1)
    signal[[T.ARTERY, T.VEIN]] *= dice(0.2, 1)
    signal[T.DEEP_VEIN] = signal[T.WHITE]
    return Protocol(
        signal,
        pixel_mm=pixel_mm,
        thickness_mm=max(pixel_mm, dice(1.5, 6)),
        blur_mm=dice(0, 0.45) * pixel_mm * dice.chance(0.35),
        texture=dice(0.02, 0.07),
        bias=dice.scale(0.03, 0.3),
        dropout=dice(0, 0.4),
        distortion_mm=dice(0, 5),
        ghost=dice(0, 0.06),
        motion_mm=dice.scale(0.02, 0.5) if dice.chance(0.85) else dice(0.5, 5),
        noise=dice.scale(0.005, 0.04),
        stripped=dice.chance(0.2),
        masked=dice.chance(0.2),
    )


def diffusion(dice: Dice) -> Protocol:
    """A trace image, one direction, or b=0; alone or in a series."""
    spins = Spins.draw(dice)
    unweighted = spins.spin_echo(dice(3000, 10000), dice(60, 120))
    protocol = echo_planar(dice, unweighted, dice(1.2, 2.2) if dice.chance(0.6) else dice(2, 3.6))
    left = spins.diffusion(dice(700, 1200) if dice.chance(0.75) else dice(400, 3000))
    weighted, fibres, kind = protocol.first * left, dice(0.15, 0.45), dice(0, 1)
    protocol.noise = dice.scale(0.01, 0.08)
    if kind < 0.3:
        protocol.series, protocol.second, protocol.second_fibres = True, weighted, fibres
        protocol.second_fibres *= dice.chance(0.8)
    elif kind < 0.4:  # Only b=0, as is taken to undo distortion.
        protocol.series, protocol.second = dice.chance(0.25), protocol.first
    else:
        scale = max(weighted[T.WHITE], weighted[T.CORTEX])
        protocol.second = (weighted if dice.chance(0.5) else protocol.first) / scale
        protocol.first, protocol.series = weighted / scale, kind < 0.5
        protocol.first[FLUID] += dice(0, 0.22)  # The noise floor, which averaging keeps.
        protocol.noise = dice.scale(0.01, 0.06)
        protocol.first[[T.WHITE, T.DEEP_VEIN]] *= dice(0.72, 1)
        protocol.first[T.CEREBELLUM] *= dice(0.95, 1.2)
        protocol.first_fibres = fibres if dice.chance(0.18) else dice(0, 0.1)
        protocol.second_fibres = protocol.first_fibres
        protocol.stripped = dice.chance(0.45)
    return protocol


def diffusivity(dice: Dice) -> Protocol:
    """An ADC map, thresholded, stripped or left noisy in air."""
    signal = relative(Spins.draw(dice).diffusivity)
    protocol = echo_planar(dice, signal, dice(1.2, 2.2) if dice.chance(0.6) else dice(2, 3.4))
    signal[T.WHITE] = signal[T.CORTEX] * dice(0.78, 1)
    signal[T.DEEP_VEIN] = signal[T.WHITE]
    signal[OUTSIDE] *= dice(0.2, 1) * dice.chance(0.6)
    signal[T.BONE] *= dice.chance(0.4)
    protocol.first, protocol.bias, protocol.dropout, protocol.ghost = signal, 0.02, 0, 0
    protocol.noise, protocol.stripped = dice.scale(0.02, 0.16), dice.chance(0.45)
    protocol.masked = dice.chance(0.8)
    protocol.static = dice(0.1, 0.9) * dice.chance(0.5)
    return protocol


def bold(dice: Dice) -> Protocol:
    """Gradient-echo EPI, whose volumes differ by noise, motion and settling magnetisation."""
    spins, tr, te = Spins.draw(dice), dice.scale(600, 3200), dice(22, 50)
    flip = min(90, np.degrees(np.arccos(np.exp(-tr / 1400))) * dice(0.8, 1.25))
    steady = spins.gradient_echo(tr, te, flip)
    first = spins.gradient_echo(1e5, te, flip) if dice.chance(0.15) else steady
    protocol = echo_planar(dice, first, dice(1.9, 4) if dice.chance(0.93) else dice(0.8, 1.9))
    protocol.first[[T.WHITE, T.DEEP_VEIN]] *= dice(0.78, 1)
    protocol.first[FLUID] *= dice(0.85, 1.4)
    protocol.second = protocol.first * (steady + 1e-9) / (first + 1e-9)
    protocol.second[FLUID + ARTERIES] *= dice(0.97, 1.03)
    protocol.series, protocol.dropout = dice.chance(0.7), dice(0.2, 1.8)
    if dice.chance(0.3):  # Averaged over time, or smoothed and resampled by a pipeline.
        protocol.noise, protocol.blur_mm = 0.3 * protocol.noise, dice(1, 4)
        protocol.pixel_mm, protocol.stripped = dice.scale(2, 8), dice.chance(0.5)
    return protocol


def _perfusion(dice: Dice) -> Floats:
    flow = dice.vary(UPTAKE, 0.15)
    flow[OUTSIDE + FLUID + VEINS[:1]] *= dice(0, 0.6)
    flow[T.WHITE] = flow[T.DEEP_VEIN] = dice(0.1, 0.45)
    flow[[T.STRIATUM, T.THALAMUS]] *= dice(0.55, 1)
    flow[ARTERIES] = dice.scale(0.4, 5)
    return flow


def spin_labelling(dice: Dice) -> Protocol:
    """A perfusion map, or raw ASL that begins with a calibration, control or label image."""
    spins, flow, pixel_mm = Spins.draw(dice), _perfusion(dice), dice(2.4, 4.5)
    te = dice(10, 35) if dice.chance(0.7) else dice(35, 90)  # Long echo trains weigh like T2.
    protocol = echo_planar(dice, spins.spin_echo(dice(2500, 6000), te), pixel_mm)
    protocol.thickness_mm, protocol.blur_mm = dice(4, 9), dice(0, 2.6)
    if dice.chance(0.5):
        protocol.first, protocol.second, protocol.series = flow, flow, dice.chance(0.15)
        protocol.noise, protocol.texture = dice.scale(0.06, 0.6), dice(0.08, 0.3)
        protocol.signed, protocol.stripped = dice.chance(0.6), dice.chance(0.5)
        protocol.masked, protocol.ghost, protocol.bias = dice.chance(0.4), 0, dice(0.03, 0.2)
        protocol.threshold = -1 if protocol.signed and dice.chance(0.5) else 0
        protocol.first[[T.SKIN, T.FAT]] = dice.generator.normal(0, 0.4) * dice.chance(0.3)
        if dice.chance(0.25):  # Smoothed or averaged, it is all but FDG, and must stay in doubt.
            protocol.noise, protocol.texture = dice.scale(0.005, 0.06), dice(0.02, 0.1)
            protocol.pixel_mm, protocol.blur_mm = dice(1, 3), dice(1.2, 3.5)
        return protocol
    protocol.first[FATTY] *= dice(1, 3)
    protocol.first[OUTSIDE] *= dice(1, 1.4)
    suppressed = protocol.first * dice.vary(np.full(len(T), dice.scale(0.04, 0.3)), 0.15)
    suppressed[FLUID] *= dice.scale(0.3, 2)
    suppressed[T.WHITE] *= dice.scale(0.6, 1.6)
    protocol.series, protocol.noise, kind = dice.chance(0.92), dice.scale(0.002, 0.012), dice(0, 1)
    if kind < 0.3:
        protocol.second = suppressed if dice.chance(0.75) else flow * dice.scale(0.01, 0.3)
    elif kind < 0.45:  # The labelling pulses saturate tissue somewhat.
        protocol.second = protocol.first * (1 - np.exp(-dice(1500, 3000) / spins.t1))
    else:
        gain = 1 if kind < 0.78 else 1 / suppressed[T.CORTEX]
        protocol.first = protocol.first if kind < 0.78 else suppressed * gain
        protocol.second = protocol.first + flow * gain * dice(0.005, 0.015) * np.sign(dice(-1, 1))
        protocol.noise *= gain**0.6
    return protocol
