"""Protocols of CT, PET and SPECT, from tables."""

import numpy as np

from scansift.prep.intensity import CT_WINDOW_HU
from scansift.records import Floats
from scansift.train.simulate.protocol import Rng, ScanProtocol
from scansift.train.simulate.tissues import BRAIN, GREY, HOUNSFIELD, OUTSIDE, UPTAKE, VESSELS, T


def _signal(hounsfield: float) -> float:
    return 1 + hounsfield / 1000


def computed_tomography(rng: Rng) -> ScanProtocol:
    """Simulate CT: in Hounsfield units, shifted by 1024, or windowed as for a screen."""
    units = rng.vary(HOUNSFIELD, 0.08)
    units[T.AIR], units[T.MARROW] = -1000, rng(250, 1000)
    if rng.bernoulli(0.2):
        units[[*VESSELS, T.TUMOUR]] += rng.scale(30, 300)
    units[T.PLEXUS] += rng(0, 120) * rng.bernoulli(0.3)
    protocol = ScanProtocol(
        1 + units / 1000,
        lesion=T.BLEED * rng.bernoulli(0.4),
        pixel_mm=rng(0.5, 1.5) if rng.bernoulli(0.65) else rng(1.5, 5),
        thickness_mm=rng(0.6, 6),
        blur_mm=rng(0, 0.8) if rng.bernoulli(0.93) else rng(1, 3),
        texture=0.001,
        bias=rng(0, 0.002),
        noise=rng.scale(0.0015, 0.012) if rng.bernoulli(0.92) else rng(0.03, 0.2),
        signed=True,
        series=rng.bernoulli(0.03),
    )
    kind = rng(0, 1)
    if kind < 0.38:
        protocol.black, protocol.white = map(_signal, CT_WINDOW_HU)
        protocol.hounsfield, protocol.stripped = rng.bernoulli(0.9), rng.bernoulli(0.12)
    elif kind < 0.66:
        protocol.black, protocol.white = _signal(rng(-30, 8)), _signal(rng.scale(60, 170))
        protocol.stripped = rng.bernoulli(0.25)
    elif kind < 0.76:
        protocol.black, protocol.white = _signal(rng(-700, -150)), _signal(rng(400, 1500))
    return protocol


def emission(rng: Rng, uptake: Floats) -> ScanProtocol:
    """Simulate a PET scan of any tracer, or a smooth average of many."""
    return ScanProtocol(
        uptake,
        pixel_mm=rng(1, 3),
        thickness_mm=rng(3, 8),
        blur_mm=rng(1.2, 3.4) if rng.bernoulli(0.8) else rng(3.4, 6),
        texture=rng(0.02, 0.1),
        bias=rng(0.01, 0.1),
        noise=rng.scale(0.01, 0.2),
        counting_noise=rng.bernoulli(0.85),
        signed=rng.bernoulli(0.25),
        stripped=rng.bernoulli(0.12),
        rainbow=rng.bernoulli(0.03),
        series=rng.bernoulli(0.08),
        second=uptake * rng(0.8, 1.4),
    )


def glucose(rng: Rng) -> ScanProtocol:
    """Simulate FDG-PET: grey matter is bright, and the scalp shows faintly."""
    uptake = rng.vary(UPTAKE, 0.1)
    uptake[T.WHITE] = uptake[T.DEEP_VEIN] = rng(0.2, 0.45)
    uptake[OUTSIDE] *= rng.scale(0.6, 2.8)
    uptake[T.CSF] = rng(0.05, 0.5)  # Scatter and spill-over fill the maps' wide sulci.
    uptake[T.TUMOUR] *= rng.scale(0.4, 2)
    return emission(rng, uptake)


def other_tracer(rng: Rng) -> ScanProtocol:
    """Simulate PET that binds in the striatum, in white matter, or hardly in the brain at all."""
    uptake, kind = rng.vary(UPTAKE, 0.15), rng(0, 1)
    uptake[[*BRAIN, T.SMALL_VEIN, T.DEEP_VEIN, T.SMALL_ARTERY]] = 1
    uptake[OUTSIDE] = rng.vary(np.full(len(OUTSIDE), rng(0.15, 0.8)), 0.3)
    if kind < 0.3:
        uptake[[T.STRIATUM, T.PALLIDUM]] = rng(2.5, 7), rng(1.5, 3)
        uptake[T.WHITE] = rng(0.7, 1.1)
    elif kind < 0.85:  # Amyloid, from none in the cortex to more than in white matter.
        uptake[GREY] = rng(0.35, 1) if rng.bernoulli(0.7) else rng(1, 1.6)
        uptake[T.CEREBELLUM] = rng(0.4, 0.6)
    else:
        uptake[[*OUTSIDE, T.VEIN]] = rng(0.8, 2.5)
        uptake[T.TUMOUR] = rng(2, 5)
    return emission(rng, uptake)


def single_photon(rng: Rng) -> ScanProtocol:
    """Simulate SPECT of perfusion, which looks like blurred FDG, or of the striatum."""
    protocol = glucose(rng)
    if rng.bernoulli(0.35):
        protocol.first[BRAIN], protocol.first[[T.STRIATUM, T.PALLIDUM]] = 1, rng(4, 12)
    protocol.pixel_mm, protocol.blur_mm = rng(2, 4.5), rng(3.5, 7)
    protocol.thickness_mm, protocol.noise = rng(8, 14), rng.scale(0.02, 0.2)
    return protocol
