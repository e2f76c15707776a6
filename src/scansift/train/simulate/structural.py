"""Protocols of the high-resolution MR classes."""

import numpy as np

from scansift.records import Floats
from scansift.train.simulate.protocol import Rng, ScanProtocol
from scansift.train.simulate.signals import Spins, relative
from scansift.train.simulate.tissues import ARTERIES, BRAIN, FATTY, FLUID, OUTSIDE, VEINS, T


def structural(
    rng: Rng, signal: Floats, *, thin: bool, fat_suppressed: float = 0.15
) -> ScanProtocol:
    """Make a protocol with what all structural scans share, so that it gives no class away."""
    signal = relative(signal)
    signal[[*BRAIN, T.DEEP_VEIN]] **= rng.scale(0.65, 1.3)  # Real contrast often falls short.
    # The scalp lies nearest to the coil.
    signal[OUTSIDE] = (signal[OUTSIDE] * rng.scale(0.65, 1.4)).clip(max=rng(2, 3.4))
    if rng.bernoulli(fat_suppressed):
        signal[FATTY] *= rng(0.1, 0.45)
        signal[T.SKIN] *= rng(0.5, 1)
    protocol = ScanProtocol(
        signal,
        pixel_mm=rng(1.5, 2.6) if rng.bernoulli(0.1) else rng(0.6, 1.4),
        thickness_mm=rng(0.8, 2.2) if thin else rng(2.5, 6.5),
        blur_mm=rng(0.4, 1.1) * rng.bernoulli(0.35),
        texture=rng(0.01, 0.05),
        bias=rng.scale(0.02, 0.25),
        ghost=rng(0, 0.08) * rng.bernoulli(0.2),
        ringing_motion_mm=rng.scale(0.2, 1.6) * rng.bernoulli(0.15),
        noise=rng.scale(0.01, 0.08),
        stripped=rng.bernoulli(0.25),
        masked=rng.bernoulli(0.2),
    )
    if rng.bernoulli(0.05):  # A repeat, another echo or another contrast in the same file.
        protocol.series, protocol.motion_mm = True, rng(0, 1)
        protocol.second = rng.vary(signal, rng.scale(0.01, 0.5)) * rng(0.7, 1.15)
    return protocol


def _flow_voids(rng: Rng, signal: Floats) -> Floats:
    """Moving blood escapes a spin echo; slow blood in veins only partly."""
    signal[T.ARTERY] *= rng(0.05, 0.4)
    signal[T.SMALL_ARTERY] *= rng(0.2, 0.8)
    signal[T.VEIN] *= rng(0.1, 1)
    signal[T.SMALL_VEIN] *= rng(0.5, 1)
    return signal


def _t1_weighted(rng: Rng, spins: Spins) -> ScanProtocol:
    kind = rng(0, 1)
    if kind < 0.42:
        signal = _flow_voids(rng, spins.spin_echo(rng(380, 800), rng(7, 20)))
        signal[FLUID] *= rng(0.7, 1.35)
        signal[FATTY] *= rng(0.75, 1.3) * np.array([1, rng(0.6, 1.3)])
        signal[[T.MUCOSA, T.PLEXUS, T.DURA]] *= rng(0.9, 1.3)
        for vessel in (T.ARTERY, T.VEIN):
            if rng.bernoulli(0.18):  # Blood that enters a slice is bright with no contrast agent.
                signal[vessel] = max(signal[vessel], signal[T.WHITE] * rng(0.7, 1.4))
        return structural(rng, signal, thin=rng.bernoulli(0.15))
    if kind < 0.49:
        tr = rng(1800, 2800)
        ti = spins.nulling_time(tr, T.VENTRICLE) * rng(0.95, 1.25)
        signal = _flow_voids(rng, spins.inversion_recovery(tr, rng(8, 25), ti))
        return structural(rng, signal, thin=False)
    signal = spins.gradient_echo(rng(7, 25), rng(2, 5), rng(12, 35))
    if kind > 0.62:  # An inversion before the readout (MPRAGE) deepens the contrast.
        tr = rng(1800, 2600)
        prepared = spins.inversion_recovery(tr, 0, spins.nulling_time(tr, T.CSF) * rng(1, 1.3))
        mix = rng(0.3, 1)
        signal = mix * relative(prepared) + (1 - mix) * relative(signal)
    signal = relative(signal)
    if rng.bernoulli(0.5):  # Fresh blood brightens arteries with no contrast agent at all.
        signal[T.ARTERY] = max(signal[T.ARTERY], rng(0.8, 2.4))
        signal[T.SMALL_ARTERY] = max(signal[T.SMALL_ARTERY], rng(0.3, 1.1))
    return structural(rng, signal, thin=rng.bernoulli(0.85), fat_suppressed=0.2)


def t1w(rng: Rng) -> ScanProtocol:
    """Simulate T1w: spin echo, T1-FLAIR, spoiled gradient echo, MPRAGE or MP2RAGE."""
    spins = Spins.draw(rng)
    protocol = _t1_weighted(rng, spins.unmyelinated(rng) if rng.bernoulli(0.02) else spins)
    if rng.bernoulli(0.04):  # MP2RAGE is a ratio, which is mere noise in air.
        protocol.first = protocol.first.clip(0, 1.3)
        protocol.first[[T.AIR, T.BONE]] = 0.65
        protocol.static, protocol.bias = rng(0.2, 0.4), 0.02
    return protocol


def t1w_post(rng: Rng) -> ScanProtocol:
    """Simulate the sequences of `t1w` after gadolinium."""
    protocol = _t1_weighted(rng, Spins.draw(rng).enhanced(rng))
    protocol.first = protocol.first.clip(0, rng(2, 3.5))
    return protocol


def t2w(rng: Rng) -> ScanProtocol:
    """Simulate T2w: conventional, fast or 3D spin echo with a long echo time."""
    spins = Spins.draw(rng)
    spins = spins.unmyelinated(rng) if rng.bernoulli(0.06) else spins
    thin = rng.bernoulli(0.3)
    signal = spins.spin_echo(rng.scale(2300, 8000), rng(70, 170 if thin else 125))
    signal[FLUID] *= rng(0.7, 1.1)  # Pulsation and a short TR dim it.
    signal[FATTY] *= rng(0.5, 1.5)
    return structural(rng, _flow_voids(rng, signal), thin=thin, fat_suppressed=0.2)


def flair(rng: Rng) -> ScanProtocol:
    """Simulate FLAIR: T2 weighting with the fluid nulled, now and then after gadolinium."""
    spins, tr = Spins.draw(rng), rng(6000, 11000)
    ti = spins.nulling_time(tr, T.VENTRICLE) * rng(0.95, 1.05)
    signal = relative(spins.inversion_recovery(tr, rng(85, 150), ti))
    signal[T.WHITE] = min(signal[T.WHITE], signal[T.CORTEX]) * rng(0.78, 1)
    signal[T.PALLIDUM] = min(signal[T.PALLIDUM], signal[T.WHITE] * rng(0.75, 1.05))
    signal[T.DEEP_VEIN] = signal[T.WHITE]
    signal[FLUID] = rng.scale(0.03, 0.33) * np.array([1, rng(1, 1.6), 1])
    signal[[T.LESION, T.OEDEMA, T.TUMOUR]] *= rng(1, 1.35)
    signal[[T.SMALL_ARTERY, T.SMALL_VEIN]] *= rng(0.2, 0.7)
    signal[T.PLEXUS] *= rng(0.6, 1.2)
    signal[T.MUCOSA] *= rng(0.8, 1.6)
    signal[FATTY] *= rng(0.6, 1.3)
    if is_old := rng.bernoulli(0.4):  # On older scanners the scalp outshines a brain of one grey.
        signal[[T.WHITE, T.DEEP_VEIN]] = signal[T.CORTEX] * rng(0.78, 0.98)
        signal[FATTY] = rng(1.2, 2.8) * np.array([1, rng(0.4, 0.9)])
        signal[FLUID] = rng(0.12, 0.5) * np.array([1, rng(1, 1.5), 1])
        signal[[T.NECROSIS, T.TUMOUR]] *= rng(0.5, 1)
        signal[[T.MUSCLE, T.SKIN]] *= rng(0.8, 1.5)
    thin, suppressed = (False, 0) if is_old else (rng.bernoulli(0.5), 0.45)
    protocol = structural(rng, _flow_voids(rng, signal), thin=thin, fat_suppressed=suppressed)
    if protocol.stripped:  # Coarse as well, it would be a trace DWI.
        protocol.pixel_mm, protocol.blur_mm = rng(0.6, 1.5), 0
    return protocol


def proton_density(rng: Rng) -> ScanProtocol:
    """Simulate PD: a short spin echo, or a gradient echo with a small flip angle."""
    spins, tr = Spins.draw(rng), rng.scale(2000, 8000)
    if rng.bernoulli(0.1):
        return structural(rng, spins.gradient_echo(rng(18, 30), 3, rng(2, 5)), thin=True)
    signal = _flow_voids(rng, spins.spin_echo(tr, rng(7, 32)))
    signal[FLUID] *= rng(1, 1.25)
    protocol = structural(rng, signal, thin=rng.bernoulli(0.3))
    if rng.bernoulli(0.08):  # The later echo of a dual-echo pair.
        protocol.series = True
        protocol.second = protocol.first * np.exp(-rng(60, 100) / spins.t2)
    return protocol


def angiogram(rng: Rng) -> ScanProtocol:
    """Simulate time-of-flight MRA: still tissue is saturated, and arriving blood is not."""
    signal = relative(Spins.draw(rng).gradient_echo(rng(18, 40), rng(3, 7), rng(14, 25)))
    inside = [tissue for tissue in T if tissue not in (T.AIR, T.BONE, *FATTY)]
    signal[inside] **= rng(0.2, 0.85)  # Magnetisation transfer flattens the brain.
    signal[FATTY] *= rng(0.3, 0.8)
    signal[T.MUSCLE] *= rng(0.9, 1.3)
    signal[ARTERIES] = rng(2.2, 5.5) * np.array([1, rng(0.65, 1)])
    signal[VEINS[:1]] *= rng(0.8, 1.6)
    protocol = structural(rng, signal, thin=True)
    protocol.thickness_mm, protocol.pixel_mm = rng(0.5, 1.4), rng(0.5, 1.3)
    protocol.noise, protocol.vessels = rng(0.025, 0.12), rng(1.1, 2)
    protocol.stripped, protocol.blur_mm = rng.bernoulli(0.1), 0.5 * protocol.blur_mm
    return protocol


def susceptibility(rng: Rng) -> ScanProtocol:
    """Simulate a T2*-weighted gradient echo, SWI, or its minimum-intensity projection."""
    spins, is_swi, te = Spins.draw(rng), rng.bernoulli(0.55), rng(15, 30)
    tr, flip = (te + rng(7, 25), rng(9, 18)) if is_swi else (rng(450, 900), rng(15, 25))
    signal = relative(spins.gradient_echo(tr, te, flip))
    signal[T.WHITE] = signal[T.CORTEX] * (rng(0.85, 1.05) if is_swi else rng(0.76, 0.95))
    signal[FLUID] = signal[T.CORTEX] * (rng(0.6, 1.25) if is_swi else rng(1, 1.5))
    signal[VEINS] *= rng(0.1, 0.6) if is_swi else rng(0.6, 1.2)
    signal[T.DEEP_VEIN] = signal[T.WHITE] * (rng(0.35, 0.8) if is_swi else rng(0.85, 1))
    signal[[T.PALLIDUM, T.PLEXUS, T.BLEED]] *= rng(0.55, 1)
    signal[FATTY] *= rng.scale(0.2, 0.9)
    signal[[T.SKIN, T.MUSCLE, T.MUCOSA]] *= rng.scale(0.25, 1)
    signal[[T.STRIATUM, T.PALLIDUM]] *= rng(0.7, 1)
    signal[T.ARTERY] *= rng(0.5, 1.7) if is_swi else rng(0.2, 1)
    protocol = structural(rng, signal, thin=is_swi and rng.bernoulli(0.7))
    protocol.lesion, protocol.axial_share = T.BLEED, 0.85
    protocol.vessels, protocol.pixel_mm = rng(1, 2.4) if is_swi else 1, rng(0.6, 1.5)
    protocol.dropout, protocol.stripped = rng.scale(0.08, 1.3), rng.bernoulli(0.08 + 0.2 * is_swi)
    protocol.noise, protocol.texture = rng.scale(0.012, 0.055), rng(0.015, 0.05)
    if rng.bernoulli(0.08):  # A later echo.
        protocol.series = True
        protocol.second = protocol.first * np.exp(-rng(4, 20) / spins.t2_star)
    return protocol


def inversion_image(rng: Rng) -> ScanProtocol:
    """Simulate an image of MP2RAGE: the first nulls the brain, the second has little contrast."""
    spins = Spins.draw(rng)
    if rng.bernoulli(0.6):
        ti = spins.nulling_time(5000, T.WHITE) * rng(1.05, 1.7)
        signal = spins.inversion_recovery(5000, 0, ti) + 0.02 * spins.density
    else:
        signal = spins.inversion_recovery(5000, 0, rng(2200, 3000))
        signal[FLUID] = signal[T.CORTEX] * rng(0.3, 0.7)
    protocol = structural(rng, signal, thin=True)
    protocol.bias, protocol.stripped = rng(0.1, 0.35), rng.bernoulli(0.05)
    return protocol


def field_magnitude(rng: Rng) -> ScanProtocol:
    """Simulate a gradient-echo field map's magnitude: coarse, flat, undistorted, with scalp."""
    signal = Spins.draw(rng).gradient_echo(rng(300, 900), rng(4, 10), rng(35, 80))
    protocol = structural(rng, signal, thin=False, fat_suppressed=0)
    protocol.pixel_mm, protocol.bias = rng(2, 3.8), rng(0.1, 0.4)
    protocol.stripped, protocol.series = rng.bernoulli(0.08), rng.bernoulli(0.3)
    protocol.second = rng.vary(protocol.first, 0.02) * rng(0.9, 0.98)
    return protocol
