"""Protocols of the coarse MR classes: diffusion, BOLD and perfusion."""

import numpy as np

from scansift.records import Floats
from scansift.train.simulate.protocol import Rng, ScanProtocol
from scansift.train.simulate.signals import Spins, relative
from scansift.train.simulate.tissues import ARTERIES, FATTY, FLUID, OUTSIDE, UPTAKE, VEINS, T


def echo_planar(rng: Rng, signal: Floats, pixel_mm: float) -> ScanProtocol:
    """Add what all echo-planar scans share: no fat, distortion and a ghost."""
    signal = relative(signal)
    signal[FATTY] *= rng.scale(0.03, 0.35)
    signal[OUTSIDE] *= rng(0.4, 1.1)
    signal[[T.ARTERY, T.VEIN]] *= rng(0.2, 1)
    signal[T.DEEP_VEIN] = signal[T.WHITE]
    return ScanProtocol(
        signal,
        axial_share=0.88,
        pixel_mm=pixel_mm,
        thickness_mm=max(pixel_mm, rng(1.5, 6)),
        blur_mm=rng(0, 0.45) * pixel_mm * rng.bernoulli(0.35),
        texture=rng(0.02, 0.07),
        bias=rng.scale(0.03, 0.3),
        dropout=rng(0, 0.4),
        distortion_mm=rng(0, 5),
        ghost=rng(0, 0.06),
        motion_mm=rng.scale(0.02, 0.5) if rng.bernoulli(0.85) else rng(0.5, 5),
        noise=rng.scale(0.005, 0.04),
        stripped=rng.bernoulli(0.2),
        masked=rng.bernoulli(0.2),
    )


def _clinical(rng: Rng, protocol: ScanProtocol) -> ScanProtocol:
    """Give a diffusion scan thick slices, strokes, and often the scanner's interpolation."""
    protocol.lesion, protocol.thickness_mm = T.INFARCT, rng(4, 7)
    protocol.stripped = rng.bernoulli(0.12)
    if rng.bernoulli(0.7):
        protocol.pixel_mm, protocol.blur_mm = rng(0.8, 1.6), rng(0.5, 1.25)
    return protocol


def diffusion(rng: Rng) -> ScanProtocol:
    """Simulate research DWI: one direction or b=0, alone or in a series."""
    spins = Spins.draw(rng)
    unweighted = spins.spin_echo(rng(3000, 10000), rng(60, 120))
    protocol = echo_planar(rng, unweighted, rng(1.2, 2.2) if rng.bernoulli(0.6) else rng(2, 3.6))
    left = spins.diffusion(rng(700, 1200) if rng.bernoulli(0.75) else rng(400, 3000))
    weighted, fibres, kind = protocol.first * left, rng(0.15, 0.45), rng(0, 1)
    protocol.noise = rng.scale(0.01, 0.08)
    if kind < 0.55:
        protocol.series, protocol.second = True, weighted
        protocol.second_fibres = fibres * rng.bernoulli(0.75)
    elif kind < 0.7:  # Only b=0, as is taken to undo distortion.
        protocol.series = rng.bernoulli(0.25)
    else:
        scale = max(weighted[T.WHITE], weighted[T.CORTEX])
        protocol.second = rng.generator.choice([weighted, protocol.first]) / scale
        protocol.first, protocol.series = weighted / scale, rng.bernoulli(0.5)
        protocol.first_fibres = protocol.second_fibres = fibres
    return protocol


def trace(rng: Rng) -> ScanProtocol:
    """Simulate the clinic's DWI, the mean of several directions: all but the brain is faint."""
    spins = Spins.draw(rng)
    unweighted, left = spins.spin_echo(rng(3000, 10000), rng(70, 120)), spins.diffusion(1000)
    protocol = _clinical(rng, echo_planar(rng, unweighted * left, rng(1.3, 2.4)))
    signal = protocol.first
    signal[[T.WHITE, T.DEEP_VEIN]] = signal[T.CORTEX] * rng(0.66, 0.97)
    signal[[T.STRIATUM, T.THALAMUS, T.PALLIDUM]] *= rng(0.8, 1)
    signal[FLUID] = rng(0.08, 0.55) * np.array([1, rng(0.9, 1.2), rng(0.6, 1)])
    signal[T.INFARCT] = rng(1.5, 2.8)
    signal[[T.LESION, T.OEDEMA, T.TUMOUR]] *= rng(1, 1.3)
    signal[FATTY] = rng.scale(0.03, 0.25)
    signal[OUTSIDE] *= rng.scale(0.25, 1.1)
    protocol.first = np.hypot(signal, rng(0, 0.22))  # The noise floor, which averaging keeps.
    protocol.first_fibres, protocol.noise = -rng(0, 0.09), rng.scale(0.015, 0.07)
    protocol.series, protocol.second = rng.bernoulli(0.06), signal / left * left[T.CORTEX] * 2.3
    return protocol


def fitted(rng: Rng, values: Floats, pixel_mm: float) -> ScanProtocol:
    """Make a map that is fitted voxel by voxel: thresholded, stripped or left noisy in air."""
    protocol = echo_planar(rng, Spins.draw(rng).spin_echo(5000, rng(50, 100)), pixel_mm)
    protocol.first, protocol.second = values, protocol.first
    protocol.bias, protocol.dropout, protocol.ghost = 0.02, 0, 0
    protocol.distortion_mm *= 0.4
    protocol.fitted_above = rng(0.04, 0.35) * rng.bernoulli(0.8)
    protocol.noise, protocol.static = rng.scale(0.03, 0.14), rng(0.2, 1.2) * rng.bernoulli(0.7)
    protocol.stripped, protocol.masked = rng.bernoulli(0.35), rng.bernoulli(0.4)
    return protocol


def diffusivity(rng: Rng) -> ScanProtocol:
    """Simulate an ADC map, in which grey and white matter are much alike."""
    signal = relative(Spins.draw(rng).diffusivity)
    signal[[T.WHITE, T.DEEP_VEIN]] = signal[T.CORTEX] * rng(0.85, 1)
    signal[OUTSIDE] = rng.vary(np.full(len(OUTSIDE), rng(0.4, 1.3)), 0.25)
    signal[T.BONE] *= rng(0, 1)
    signal[T.CORTEX] *= rng(1, 1.2)  # Sulci too fine for the maps mix fluid into it.
    protocol = fitted(rng, signal, rng(1.2, 2.2) if rng.bernoulli(0.75) else rng(2, 3.4))
    if rng.bernoulli(0.3):  # A viewer shows the brain as mid-grey, and clips the fluid.
        protocol.white = rng(1.7, 3)
    return _clinical(rng, protocol) if rng.bernoulli(0.65) else protocol


def bold(rng: Rng) -> ScanProtocol:
    """Simulate gradient-echo EPI, whose volumes differ by noise, motion and magnetisation."""
    spins, tr, te = Spins.draw(rng), rng.scale(600, 3200), rng(22, 50)
    flip = min(90, np.degrees(np.arccos(np.exp(-tr / 1400))) * rng(0.8, 1.25))
    steady = spins.gradient_echo(tr, te, flip)
    first = spins.gradient_echo(1e5, te, flip) if rng.bernoulli(0.15) else steady
    protocol = echo_planar(rng, first, rng(1.9, 4) if rng.bernoulli(0.93) else rng(0.8, 1.9))
    protocol.first[[T.WHITE, T.DEEP_VEIN]] *= rng(0.78, 1)
    protocol.first[FLUID] *= rng(0.85, 1.4)
    protocol.second = protocol.first * (steady + 1e-9) / (first + 1e-9)
    protocol.second[FLUID + ARTERIES] *= rng(0.97, 1.03)
    protocol.series, protocol.dropout = rng.bernoulli(0.7), rng(0.2, 1.8)
    if rng.bernoulli(0.3):  # Averaged over time, or smoothed and resampled by a pipeline.
        protocol.noise, protocol.blur_mm = 0.3 * protocol.noise, rng(1, 4)
        protocol.pixel_mm, protocol.stripped = rng.scale(2, 8), rng.bernoulli(0.5)
    return protocol


def _perfusion(rng: Rng) -> Floats:
    flow = rng.vary(UPTAKE, 0.15)
    flow[OUTSIDE + FLUID + VEINS[:1]] *= rng(0, 0.6)
    flow[T.WHITE] = flow[T.DEEP_VEIN] = rng(0.1, 0.45)
    flow[[T.STRIATUM, T.THALAMUS]] *= rng(0.55, 1)
    flow[ARTERIES] = rng.scale(0.4, 5)
    return flow


def spin_labelling(rng: Rng) -> ScanProtocol:
    """Simulate a perfusion map, or raw ASL that starts with an M0, control or label image."""
    spins, flow, pixel_mm = Spins.draw(rng), _perfusion(rng), rng(2.4, 4.5)
    te = rng(10, 35) if rng.bernoulli(0.7) else rng(35, 90)  # Long echo trains weigh like T2.
    protocol = echo_planar(rng, spins.spin_echo(rng(2500, 6000), te), pixel_mm)
    protocol.thickness_mm, protocol.blur_mm = rng(4, 9), rng(0, 2.6)
    if rng.bernoulli(0.5):
        protocol.first, protocol.second, protocol.series = flow, flow, rng.bernoulli(0.15)
        protocol.noise, protocol.texture = rng.scale(0.06, 0.6), rng(0.08, 0.3)
        protocol.signed, protocol.stripped = rng.bernoulli(0.6), rng.bernoulli(0.5)
        protocol.masked, protocol.ghost, protocol.bias = rng.bernoulli(0.4), 0, rng(0.03, 0.2)
        protocol.threshold = -1 if protocol.signed and rng.bernoulli(0.5) else 0
        protocol.rainbow = not protocol.signed and rng.bernoulli(0.1)
        protocol.first[[T.SKIN, T.FAT]] = rng.generator.normal(0, 0.4) * rng.bernoulli(0.3)
        if rng.bernoulli(0.12):  # Smoothed or averaged, it is all but FDG, and must stay in doubt.
            protocol.noise, protocol.texture = rng.scale(0.005, 0.06), rng(0.02, 0.1)
            protocol.pixel_mm, protocol.blur_mm = rng(1, 3), rng(1.2, 3.5)
        return protocol
    protocol.first[FATTY] *= rng(1, 3)
    protocol.first[OUTSIDE] *= rng(1, 1.4)
    suppressed = protocol.first * rng.vary(np.full(len(T), rng.scale(0.04, 0.3)), 0.15)
    suppressed[FLUID] *= rng.scale(0.3, 2)
    suppressed[T.WHITE] *= rng.scale(0.6, 1.6)
    protocol.series, protocol.noise, kind = rng.bernoulli(0.92), rng.scale(0.002, 0.012), rng(0, 1)
    if kind < 0.3:
        protocol.second = suppressed if rng.bernoulli(0.75) else flow * rng.scale(0.01, 0.3)
    elif kind < 0.45:  # The labelling pulses saturate tissue somewhat.
        protocol.second = protocol.first * (1 - np.exp(-rng(1500, 3000) / spins.t1))
    else:
        gain = 1 if kind < 0.78 else 1 / suppressed[T.CORTEX]
        protocol.first = protocol.first if kind < 0.78 else suppressed * gain
        protocol.second = protocol.first + flow * gain * rng(0.005, 0.015) * np.sign(rng(-1, 1))
        protocol.noise *= gain**0.6
    return protocol
