"""Protocols of images that were computed from scans: masks and maps."""

import numpy as np

from scansift.train.simulate.functional import fitted
from scansift.train.simulate.protocol import Rng, ScanProtocol
from scansift.train.simulate.signals import Spins, relative
from scansift.train.simulate.structural import structural
from scansift.train.simulate.tissues import DISEASE, FLUID, GREY, OUTSIDE, UPTAKE, VEINS, VESSELS, T


def tissue_map(rng: Rng) -> ScanProtocol:
    """Simulate a map of one tissue's probability or thickness."""
    shown = [GREY, GREY, [T.CORTEX], [T.WHITE, T.DEEP_VEIN], [T.WHITE], FLUID[:2]]
    signal = rng.generator.choice([np.isin(list(T), each) * 1.0 for each in shown])
    signal[[T.THALAMUS, T.PALLIDUM]] *= rng(0.2, 1)
    protocol = ScanProtocol(signal, pixel_mm=rng(0.8, 2.2), thickness_mm=rng(1, 3), vessels=0)
    protocol.blur_mm = rng(0.3, 2.5) * rng.bernoulli(0.6)
    protocol.texture, protocol.stripped = rng(0, 0.2) * rng.bernoulli(0.25), rng.bernoulli(0.5)
    return protocol


def binary_mask(rng: Rng) -> ScanProtocol:
    """Simulate a mask of the brain, head or a lesion, perhaps resampled to a soft edge."""
    left_out = [T.AIR] if rng.bernoulli(0.3) else [T.AIR, T.EYE, T.DURA, T.VEIN, *OUTSIDE]
    signal = np.isin(list(T), left_out, invert=True).astype(float)
    if rng.bernoulli(0.25):
        signal = np.isin(list(T), DISEASE).astype(float)
    return ScanProtocol(signal, pixel_mm=rng(0.8, 3.5), thickness_mm=0, texture=0, vessels=0)


def label_map(rng: Rng) -> ScanProtocol:
    """Simulate a segmentation: flat regions of arbitrary value."""
    signal = rng.generator.random(len(T)) ** rng(1, 3)
    signal[[T.AIR, *([*OUTSIDE, T.CSF, T.DURA, T.EYE] if rng.bernoulli(0.7) else [])]] = 0
    return ScanProtocol(signal, pixel_mm=rng(0.8, 2), thickness_mm=0, texture=0, vessels=0)


def statistical_map(rng: Rng) -> ScanProtocol:
    """Simulate a statistical map: smooth signed blobs within the brain, often thresholded."""
    signal = np.isin(list(T), GREY) * rng(0, 0.7)
    protocol = ScanProtocol(signal, signal + rng(-1, 1), pattern=rng(0.3, 1.5), noise=rng(0, 1))
    protocol.pixel_mm = rng(2, 4) if rng.bernoulli(0.85) else rng(4, 10)
    protocol.blur_mm, protocol.threshold = rng(0, 4), rng(0.3, 1.5) * rng.bernoulli(0.4)
    protocol.signed, protocol.stripped, protocol.series = map(rng.bernoulli, (0.8, 0.9, 0.15))
    return protocol


def quantitative_map(rng: Rng) -> ScanProtocol:
    """Simulate a map of a relaxation time or rate, magnetisation transfer, or exponential ADC."""
    spins = Spins.draw(rng)
    transfer = (1 - spins.density.clip(max=0.98)) ** 0.5
    transfer[[T.FAT, T.MARROW]] *= 0.1
    times = spins.t1, spins.t1, spins.t2.clip(0, rng(150, 500)), 1 / spins.t2_star, 1 / spins.t1
    values = rng.generator.choice([*times, transfer, *[np.exp(-spins.diffusivity)] * 2])
    protocol = fitted(rng, relative(values * (spins.density > 0.2)).clip(0, 4), rng(0.9, 2))
    protocol.thickness_mm, protocol.lesion = rng(1, 5), T.INFARCT * rng.bernoulli(0.3)
    # Without their noisy surroundings, most would pass for a weighted scan.
    protocol.stripped, protocol.static = rng.bernoulli(0.1), rng(0.4, 1.5)
    protocol.fitted_above *= 0.6
    return protocol


def susceptibility_map(rng: Rng) -> ScanProtocol:
    """Simulate QSM: iron and veins are bright, in a brain as grey as its surroundings."""
    signal = np.zeros(len(T))
    signal[[T.PALLIDUM, T.STRIATUM, T.CORTEX, T.WHITE, T.BLEED]] = 1, 0.45, 0.08, -0.15, 1.5
    signal[VEINS] = 1, 0.7, 0.3
    protocol = ScanProtocol(rng.vary(signal, 0.3), signed=True, stripped=True, texture=0.1)
    protocol.first_fibres, protocol.pattern, protocol.noise = 0.5, rng(0.03, 0.12), rng(0.03, 0.1)
    return protocol


def subtraction(rng: Rng) -> ScanProtocol:
    """Simulate after contrast agent minus before: vessels, tumours and the edges that moved."""
    spins, tr, flip = Spins.draw(rng), rng(7, 25), rng(12, 35)
    before, after = (each.gradient_echo(tr, 3, flip) for each in (spins, spins.enhanced(rng)))
    protocol = structural(rng, after, thin=rng.bernoulli(0.5))
    protocol.first = (after / before[T.WHITE]).clip(0, 3.5)
    protocol.second, protocol.series = before / before[T.WHITE] * rng(0.92, 1.03), False
    protocol.subtracted, protocol.lesion, protocol.motion_mm = True, T.TUMOUR, rng.scale(0.1, 1.5)
    protocol.threshold = -1 if rng.bernoulli(0.65) else 0
    return protocol


def perfusion_map(rng: Rng) -> ScanProtocol:
    """Simulate a map of a bolus in MR or CT: volume or flow, a time, or leakage."""
    signal, kind = rng.vary(UPTAKE, 0.15), rng(0, 1)
    vessels = [*VESSELS, T.PLEXUS]
    if kind < 0.5:  # Vessels outshine the cortex, as they do in a series' variance.
        signal **= rng(0.5, 1)
        signal[vessels] = rng.vary(np.full(5, rng(2, 5)), 0.3)
        signal[FLUID] = rng(0, 0.3), rng(0.2, 2), 0
        signal[T.TUMOUR] = rng(0.6, 3)
    elif kind < 0.82:  # Blood is late in white matter and later in a stroke; fluid gives noise.
        signal = (signal + 0.05) ** -rng(0.15, 0.5) * (signal > 0)
        signal[FLUID] *= rng(0, 1.3)
        signal[T.INFARCT] *= rng(1.2, 2.5)
    else:  # Agent leaks everywhere but into the healthy brain.
        signal = rng.vary(np.full(len(T), 0.08), 0.3) * (signal > 0)
        signal[[T.MUSCLE, T.SKIN, T.DURA]] = rng(0.3, 1)
        signal[[*vessels, T.MUCOSA, T.TUMOUR]] = rng.vary(np.full(7, 1.5), 0.4)
    protocol = fitted(rng, signal, rng(0.9, 2.6))
    protocol.lesion = T.INFARCT if 0.3 < kind < 0.82 else T.TUMOUR
    protocol.thickness_mm, protocol.blur_mm = rng(4, 9), rng(0.4, 1.8) * rng.bernoulli(0.7)
    protocol.noise, protocol.texture = rng.scale(0.03, 0.2), rng(0.06, 0.25)
    protocol.vessels, protocol.rainbow = rng(1, 2.2), rng.bernoulli(0.22)
    protocol.stripped = kind < 0.82 and rng.bernoulli(0.55)
    return protocol


def phase(rng: Rng) -> ScanProtocol:
    """Simulate a phase image, raw or filtered."""
    signal = rng.generator.normal(0, rng.scale(0.005, 0.1), len(T))
    signal[[*VEINS, T.PALLIDUM, T.STRIATUM]] += rng(-0.4, 0.4)
    signal[T.AIR] = 0
    protocol = ScanProtocol(signal, pattern=rng.scale(0.02, 2), signed=True, wrapped=True)
    protocol.pixel_mm, protocol.thickness_mm = rng(0.7, 3.6), rng(1, 4)
    protocol.noise, protocol.static = rng.scale(0.005, 0.08), rng(0.5, 2) * rng.bernoulli(0.75)
    protocol.stripped, protocol.masked, protocol.series = map(rng.bernoulli, (0.25, 0.15, 0.15))
    return protocol


def off_resonance(rng: Rng) -> ScanProtocol:
    """Simulate a field map in hertz: a smooth signed field."""
    protocol = ScanProtocol(np.zeros(len(T)), pixel_mm=rng(2, 4), pattern=1, signed=True)
    protocol.blur_mm, protocol.noise = rng(4, 14), rng.scale(0.001, 0.03)
    protocol.stripped, protocol.masked = rng.bernoulli(0.4), rng.bernoulli(0.5)
    return protocol


def anisotropy(rng: Rng) -> ScanProtocol:
    """Simulate fractional anisotropy: uneven bright tracts, and noise around the brain."""
    signal = np.full(len(T), rng(0.18, 0.38))
    signal[[T.WHITE, T.DEEP_VEIN, T.PALLIDUM, T.THALAMUS]] = 1, 1, 0.6, 0.6
    signal[FLUID] *= 0.6
    signal[OUTSIDE], signal[T.AIR] = rng(0.2, 1.2), 0
    protocol = fitted(rng, signal, rng(1.2, 2.6))
    protocol.thickness_mm, protocol.texture = rng(2, 4), rng(0.05, 0.2)
    protocol.first_fibres, protocol.stripped = rng(0.25, 0.5), rng.bernoulli(0.55)
    return protocol
