"""Protocols of images that were computed from scans: masks and maps."""

import numpy as np

from scansift.train.simulate.functional import echo_planar
from scansift.train.simulate.protocol import Rng, ScanProtocol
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


def tissue_map(rng: Rng) -> ScanProtocol:
    """Simulate a map of one tissue's probability or thickness."""
    choices = [GREY, GREY, [T.CORTEX], [T.WHITE, T.DEEP_VEIN], [T.WHITE], FLUID[:2]]
    signal = np.zeros(len(T))
    signal[choices[int(rng(0, len(choices)))]] = 1
    signal[[T.THALAMUS, T.PALLIDUM]] *= rng(0.2, 1)
    return ScanProtocol(
        signal,
        pixel_mm=rng(0.8, 2.2),
        thickness_mm=rng(1, 3),
        blur_mm=rng(0.3, 2.5) * rng.bernoulli(0.6),
        texture=rng(0, 0.2) * rng.bernoulli(0.25),
        vessels=0,
        stripped=rng.bernoulli(0.5),
    )


def binary_mask(rng: Rng) -> ScanProtocol:
    """Simulate a mask of the brain, head or a lesion, perhaps resampled to a soft edge."""
    signal = np.zeros(len(T))
    signal[_INSIDE + (OUTSIDE + FLUID + [T.DURA] if rng.bernoulli(0.3) else []) + [T.ARTERY]] = 1
    if rng.bernoulli(0.25):
        signal = np.isin(np.arange(len(T)), DISEASE).astype(float)
    return ScanProtocol(signal, pixel_mm=rng(0.8, 3.5), thickness_mm=0, texture=0, vessels=0)


def label_map(rng: Rng) -> ScanProtocol:
    """Simulate a segmentation: flat regions of arbitrary value."""
    signal = rng.generator.random(len(T)) ** rng(1, 3)
    signal[[T.AIR, *([*OUTSIDE, T.CSF, T.DURA, T.EYE] if rng.bernoulli(0.7) else [])]] = 0
    return ScanProtocol(signal, pixel_mm=rng(0.8, 2), thickness_mm=0, texture=0, vessels=0)


def statistical_map(rng: Rng) -> ScanProtocol:
    """Simulate a statistical map: smooth signed blobs within the brain, often thresholded."""
    signal = np.zeros(len(T))
    signal[GREY] = rng(0, 0.7)
    return ScanProtocol(
        signal,
        pixel_mm=rng(2, 4) if rng.bernoulli(0.85) else rng(4, 10),
        blur_mm=rng(0, 4),
        pattern=rng(0.3, 1.5),
        noise=rng(0, 1),
        signed=rng.bernoulli(0.8),
        threshold=rng(0.3, 1.5) * rng.bernoulli(0.4),
        stripped=rng.bernoulli(0.9),
        series=rng.bernoulli(0.15),
        second=signal + rng(-1, 1),
    )


def relaxation_map(rng: Rng) -> ScanProtocol:
    """Simulate a map of a relaxation time or its inverse, as fitted voxel by voxel."""
    spins = Spins.draw(rng)
    times = (spins.t1, spins.t1, spins.t2.clip(0, rng(150, 500)), spins.t2_star.clip(0, 150))
    values = times[int(rng(0, len(times)))] ** (1 if rng.bernoulli(0.65) else -1)
    protocol = structural(rng, values * (spins.density > 0.2), thin=True, fat_suppressed=0)
    protocol.bias, protocol.static = 0.02, rng(0.3, 1.5) * rng.bernoulli(0.6)
    return protocol


def subtraction(rng: Rng) -> ScanProtocol:
    """Simulate after contrast agent minus before: vessels and tumours on noise."""
    spins, tr, flip = Spins.draw(rng), rng(7, 25), rng(12, 35)
    before, after = (each.gradient_echo(tr, 3, flip) for each in (spins, spins.enhanced(rng)))
    return ScanProtocol(
        (after - before) / before[T.WHITE],
        pixel_mm=rng(0.6, 1.4),
        thickness_mm=rng(1, 5),
        noise=rng.scale(0.02, 0.15),
        signed=True,
        threshold=-1 if rng.bernoulli(0.5) else 0,
    )


def vascular_map(rng: Rng) -> ScanProtocol:
    """Simulate blood volume from a bolus, or a series' variance: vessels outshine the cortex."""
    signal = rng.vary(UPTAKE, 0.15) ** rng(0.4, 1)
    signal[[*ARTERIES, *VEINS[:2], T.PLEXUS]] = rng.vary(np.full(5, rng(2, 6)), 0.3)
    signal[FLUID] = rng(0, 0.4) if rng.bernoulli(0.6) else rng(1.5, 4)
    protocol = echo_planar(rng, signal, rng(1.6, 3.5))
    protocol.noise, protocol.texture = rng.scale(0.05, 0.3), rng(0.1, 0.35)
    protocol.vessels, protocol.stripped = rng(1.5, 3), rng.bernoulli(0.6)
    return protocol


def phase(rng: Rng) -> ScanProtocol:
    """Simulate a phase image, raw or filtered."""
    signal = rng.generator.normal(0, rng.scale(0.005, 0.1), len(T))
    signal[[*VEINS, T.PALLIDUM, T.STRIATUM]] += rng(-0.4, 0.4)
    signal[T.AIR] = 0
    return ScanProtocol(
        signal,
        pixel_mm=rng(0.7, 3.6),
        thickness_mm=rng(1, 4),
        pattern=rng.scale(0.02, 2),
        noise=rng.scale(0.005, 0.08),
        signed=True,
        wrapped=True,
        static=rng(0.5, 2) * rng.bernoulli(0.75),
        stripped=rng.bernoulli(0.25),
        masked=rng.bernoulli(0.15),
        series=rng.bernoulli(0.15),
    )


def off_resonance(rng: Rng) -> ScanProtocol:
    """Simulate a field map in hertz: a smooth signed field."""
    return ScanProtocol(
        np.zeros(len(T)),
        pixel_mm=rng(2, 4),
        blur_mm=rng(4, 14),
        pattern=1,
        noise=rng.scale(0.001, 0.03),
        signed=True,
        stripped=rng.bernoulli(0.4),
        masked=rng.bernoulli(0.5),
    )


def anisotropy(rng: Rng) -> ScanProtocol:
    """Simulate fractional anisotropy: uneven bright tracts, and noise around the brain."""
    signal = np.full(len(T), rng(0.15, 0.35))
    signal[[T.WHITE, T.DEEP_VEIN, T.PALLIDUM, T.THALAMUS]] = 1, 1, 0.6, 0.6
    signal[FLUID] *= 0.6
    signal[OUTSIDE], signal[T.AIR] = rng(0, 1), 0
    return ScanProtocol(
        signal,
        pixel_mm=rng(1.2, 3),
        thickness_mm=rng(2, 4),
        texture=rng(0.05, 0.2),
        first_fibres=rng(0.25, 0.55),
        noise=rng(0.03, 0.14),
        static=rng(0, 1),
        stripped=rng.bernoulli(0.6),
        masked=rng.bernoulli(0.7),
    )


def filtered(rng: Rng) -> ScanProtocol:
    """Simulate an edge-filtered scan, perhaps thresholded."""
    protocol = t1w(rng)
    protocol.edges, protocol.threshold = True, rng(0, 0.15) * rng.bernoulli(0.5)
    return protocol
