"""Protocols of images that have no label: contrasts that a sequence might give, and noise."""

import numpy as np

from scansift.train.simulate.functional import echo_planar
from scansift.train.simulate.protocol import Rng, ScanProtocol
from scansift.train.simulate.signals import Spins
from scansift.train.simulate.structural import flair, structural
from scansift.train.simulate.tissues import DENSITY, DISEASE, FATTY, FLUID, GREY, T


def variant(rng: Rng) -> ScanProtocol:
    """Simulate a plausible contrast, in which similar tissues vary together."""
    signal = rng.vary(np.ones(len(T)), 0.15)
    white, fluid = rng.scale(0.55, 1.8) ** rng(0.2, 1), rng.scale(0.08, 4.5)
    signal[[T.WHITE, T.DEEP_VEIN]] = white
    signal[GREY] = rng.vary(white ** np.array([0, 0.25, 0.5, 0.8, 0.1]), 0.04)
    signal[[T.STRIATUM, T.PALLIDUM]] *= rng.scale(0.6, 1.2) ** np.array([0.5, 1])
    signal[FLUID] = rng.vary(np.full(len(FLUID), fluid), 0.1)
    signal[DISEASE] *= rng.scale(0.5, 2.2)
    signal[[T.PLEXUS, T.MUCOSA, T.DURA]] *= rng.scale(0.4, 1.8)
    for large, small in ((T.ARTERY, T.SMALL_ARTERY), (T.VEIN, T.SMALL_VEIN)):
        signal[large] = rng.scale(0.15, 1.2) if rng.bernoulli(0.7) else rng(1.2, 5)
        signal[small] = signal[large] ** rng(0.5, 1) * min(fluid, 1) ** rng(0, 0.5)
    signal[[T.MUSCLE, T.SKIN]] *= rng.scale(0.3, 1.3)
    signal[FATTY] *= rng.scale(0.6, 2.5) * np.array([1, 0.7])
    signal[T.AIR], signal[T.BONE] = 0, rng(0.03, 0.2)
    if rng.bernoulli(0.25):
        protocol = echo_planar(rng, signal, rng(1.2, 3.5))
        protocol.static = rng(0.1, 0.9) * rng.bernoulli(0.25)
    else:
        protocol = structural(rng, signal, thin=rng.bernoulli(0.5))
        protocol.vessels = rng(1, 2) if rng.bernoulli(0.3) else 1
    return protocol


def inversion(rng: Rng) -> ScanProtocol:
    """Simulate double inversion recovery, white-matter-nulled MPRAGE, or real-valued PSIR."""
    spins, kind = Spins.draw(rng), rng(0, 1)
    if kind < 0.4:
        protocol = flair(rng)
        protocol.first[[T.WHITE, T.DEEP_VEIN, T.PALLIDUM]] = rng(0.05, 0.25)
        protocol.first[[T.THALAMUS, *FLUID, *FATTY]] *= rng(0.3, 0.6)
        protocol.noise = rng(0.04, 0.14)
    elif kind < 0.7:
        signal = spins.inversion_recovery(4000, 0, spins.nulling_time(4000, T.WHITE) * rng(0.9, 1))
        signal[FLUID] *= rng(0.4, 0.8)
        protocol = structural(rng, signal, thin=True)
    else:  # The sign is kept, so air is grey and fluid is darker.
        protocol = structural(rng, spins.spin_echo(400, 10), thin=rng.bernoulli(0.5))
        protocol.first = (protocol.first - rng(0.6, 0.9) * (DENSITY > 0.2)).clip(max=0.6) * 2
        protocol.signed, protocol.masked = True, False
    protocol.stripped = protocol.series = False  # Stripped, they would pass for a class or a map.
    return protocol


def noise(rng: Rng) -> ScanProtocol:
    """Simulate an empty scanner."""
    protocol = ScanProtocol(np.zeros(len(T)), noise=1, signed=rng.bernoulli(0.5))
    protocol.pixel_mm, protocol.blur_mm = rng(0.8, 5), rng(0, 3) * rng.bernoulli(0.4)
    protocol.series = rng.bernoulli(0.1)
    return protocol
