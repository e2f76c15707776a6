"""Protocols of the high-resolution MR classes."""

import numpy as np

from scansift.records import Floats
from scansift.train.simulate.protocol import Dice, Protocol
from scansift.train.simulate.signals import Spins, relative
from scansift.train.simulate.tissues import ARTERIES, BRAIN, FATTY, FLUID, OUTSIDE, VEINS, T


def structural(dice: Dice, signal: Floats, *, thin: bool, fat_suppressed: float = 0.15) -> Protocol:
    """Add what all such scans share, so that none of it gives a class away."""
    signal = relative(signal)
    signal[[*BRAIN, T.DEEP_VEIN]] **= dice.scale(0.6, 1.25)  # Real contrast often falls short.
    signal[OUTSIDE] *= dice.scale(0.65, 1.5)  # The scalp lies nearest to the coil.
    if dice.chance(fat_suppressed):
        signal[FATTY] *= dice(0.1, 0.45)
        signal[T.SKIN] *= dice(0.5, 1)
    protocol = Protocol(
        signal,
        pixel_mm=dice(1.5, 2.2) if dice.chance(0.1) else dice(0.6, 1.4),
        thickness_mm=dice(0.8, 2.2) if thin else dice(2.5, 6.5),
        blur_mm=dice(0.4, 1.1) * dice.chance(0.35),
        texture=dice(0.01, 0.05),
        bias=dice.scale(0.02, 0.25),
        ghost=dice(0, 0.08) * dice.chance(0.2),
        tremor_mm=dice.scale(0.25, 2.5) * dice.chance(0.2),
        noise=dice.scale(0.008, 0.09),
        stripped=dice.chance(0.25),
        masked=dice.chance(0.2),
    )
    if dice.chance(0.05):  # A repeat, another echo or another contrast in the same file.
        protocol.series, protocol.motion_mm = True, dice(0, 1)
        protocol.second = dice.vary(signal, dice.scale(0.01, 0.5)) * dice(0.7, 1.15)
    return protocol


def _flow_voids(dice: Dice, signal: Floats) -> Floats:
    """Moving blood escapes a spin echo; slow blood in veins only partly."""
    signal[T.ARTERY] *= dice(0.05, 0.4)
    signal[T.SMALL_ARTERY] *= dice(0.2, 0.8)
    signal[T.VEIN] *= dice(0.1, 1)
    signal[T.SMALL_VEIN] *= dice(0.5, 1)
    return signal


def _t1_weighted(dice: Dice, spins: Spins) -> Protocol:
    kind = dice(0, 1)
    if kind < 0.36:
        signal = _flow_voids(dice, spins.spin_echo(dice(380, 800), dice(7, 20)))
        signal[FLUID] *= dice(0.7, 1.6)
        signal[FATTY] *= dice(0.9, 1.5)
        signal[[T.MUCOSA, T.PLEXUS, T.DURA]] *= dice(0.9, 1.3)
        if dice.chance(0.25):  # Slow blood that enters a slice is bright with no contrast agent.
            signal[T.VEIN] = max(signal[T.VEIN], signal[T.WHITE] * dice(0.7, 1.3))
        return structural(dice, signal, thin=dice.chance(0.15))
    if kind < 0.44:
        tr = dice(1800, 2800)
        ti = spins.nulling_time(tr, T.VENTRICLE) * dice(0.95, 1.25)
        signal = _flow_voids(dice, spins.inversion_recovery(tr, dice(8, 25), ti))
        return structural(dice, signal, thin=False)
    signal = spins.gradient_echo(dice(7, 25), dice(2, 5), dice(12, 35))
    if kind > 0.58:  # An inversion before the readout (MPRAGE) deepens the contrast.
        tr = dice(1800, 2600)
        prepared = spins.inversion_recovery(tr, 0, spins.nulling_time(tr, T.CSF) * dice(1, 1.3))
        mix = dice(0.3, 1)
        signal = mix * relative(prepared) + (1 - mix) * relative(signal)
    signal = relative(signal)
    if dice.chance(0.5):  # Fresh blood brightens arteries with no contrast agent at all.
        signal[T.ARTERY] = max(signal[T.ARTERY], dice(0.8, 2.4))
        signal[T.SMALL_ARTERY] = max(signal[T.SMALL_ARTERY], dice(0.3, 1.1))
    return structural(dice, signal, thin=dice.chance(0.85), fat_suppressed=0.2)


def t1w(dice: Dice) -> Protocol:
    """Spin echo, T1-FLAIR, spoiled gradient echo, MPRAGE or MP2RAGE."""
    spins = Spins.draw(dice)
    protocol = _t1_weighted(dice, spins.unmyelinated(dice) if dice.chance(0.02) else spins)
    if dice.chance(0.04):  # MP2RAGE is a ratio, which is mere noise in air.
        protocol.first = protocol.first.clip(0, 1.3)
        protocol.first[[T.AIR, T.BONE]] = 0.65
        protocol.static, protocol.bias = dice(0.2, 0.4), 0.02
    return protocol


def t1w_post(dice: Dice) -> Protocol:
    """The same sequences after gadolinium."""
    protocol = _t1_weighted(dice, Spins.draw(dice).enhanced(dice))
    protocol.first = protocol.first.clip(0, dice(2, 3.5))
    return protocol


def t2w(dice: Dice) -> Protocol:
    """Conventional, fast or 3D spin echo with a long echo time."""
    spins = Spins.draw(dice)
    spins = spins.unmyelinated(dice) if dice.chance(0.06) else spins
    thin = dice.chance(0.3)
    signal = spins.spin_echo(dice.scale(2300, 8000), dice(70, 170 if thin else 125))
    signal[FLUID] *= dice(0.7, 1.1)  # Pulsation and a short TR dim it.
    signal[FATTY] *= dice(0.5, 1.5)
    return structural(dice, _flow_voids(dice, signal), thin=thin, fat_suppressed=0.2)


def flair(dice: Dice) -> Protocol:
    """T2 weighting with the fluid nulled, now and then after gadolinium."""
    spins, tr = Spins.draw(dice), dice(6000, 11000)
    ti = spins.nulling_time(tr, T.VENTRICLE) * dice(0.95, 1.05)
    signal = relative(spins.inversion_recovery(tr, dice(85, 150), ti))
    signal[T.WHITE] = min(signal[T.WHITE], signal[T.CORTEX]) * dice(0.75, 1)
    signal[T.PALLIDUM] = min(signal[T.PALLIDUM], signal[T.WHITE] * dice(0.75, 1.05))
    signal[T.DEEP_VEIN] = signal[T.WHITE]
    signal[FLUID] = dice.scale(0.03, 0.33) * np.array([1, dice(1, 1.6), 1])
    signal[[T.LESION, T.OEDEMA, T.TUMOUR]] *= dice(1, 1.35)
    signal[[T.SMALL_ARTERY, T.SMALL_VEIN]] *= dice(0.2, 0.7)
    signal[T.PLEXUS] *= dice(0.6, 1.2)
    signal[T.MUCOSA] *= dice(0.8, 1.6)
    signal[FATTY] *= dice(0.6, 1.3)
    if dice.chance(0.4):  # On older scanners the scalp outshines a brain of one grey.
        signal[[T.WHITE, T.DEEP_VEIN]] = signal[T.CORTEX] * dice(0.84, 1.02)
        signal[FATTY] = dice(1.6, 3.2) * np.array([1, dice(0.4, 0.9)])
        signal[FLUID] = dice(0.12, 0.5) * np.array([1, dice(1, 1.5), 1])
        signal[[T.NECROSIS, T.TUMOUR]] *= dice(0.5, 1)
        signal[[T.MUSCLE, T.SKIN]] *= dice(0.8, 1.5)
        return structural(dice, _flow_voids(dice, signal), thin=False, fat_suppressed=0)
    return structural(dice, _flow_voids(dice, signal), thin=dice.chance(0.5), fat_suppressed=0.45)


def proton_density(dice: Dice) -> Protocol:
    """A short spin echo, or a gradient echo with a small flip angle."""
    spins, tr = Spins.draw(dice), dice.scale(2000, 8000)
    if dice.chance(0.1):
        return structural(dice, spins.gradient_echo(dice(18, 30), 3, dice(2, 5)), thin=True)
    signal = _flow_voids(dice, spins.spin_echo(tr, dice(7, 32)))
    signal[FLUID] *= dice(1, 1.25)
    protocol = structural(dice, signal, thin=dice.chance(0.3))
    if dice.chance(0.08):  # The later echo of a dual-echo pair.
        protocol.series = True
        protocol.second = protocol.first * np.exp(-dice(60, 100) / spins.t2)
    return protocol


def angiogram(dice: Dice) -> Protocol:
    """Time of flight: still tissue is saturated, and arriving blood is not."""
    signal = relative(Spins.draw(dice).gradient_echo(dice(18, 40), dice(3, 7), dice(14, 25)))
    inside = [tissue for tissue in T if tissue not in (T.AIR, T.BONE, *FATTY)]
    signal[inside] **= dice(0.2, 0.85)  # Magnetisation transfer flattens the brain.
    signal[FATTY] *= dice(0.3, 0.8)
    signal[T.MUSCLE] *= dice(0.9, 1.3)
    signal[ARTERIES] = dice(2.2, 5.5) * np.array([1, dice(0.65, 1)])
    signal[VEINS[:1]] *= dice(0.8, 1.6)
    protocol = structural(dice, signal, thin=True)
    protocol.thickness_mm, protocol.pixel_mm = dice(0.5, 1.4), dice(0.5, 1.3)
    protocol.noise, protocol.vessels = dice(0.025, 0.12), dice(1.1, 2)
    protocol.stripped, protocol.blur_mm = dice.chance(0.1), 0.5 * protocol.blur_mm
    return protocol


def susceptibility(dice: Dice) -> Protocol:
    """T2*-weighted gradient echo, SWI, or its minimum-intensity projection."""
    spins, thin = Spins.draw(dice), dice.chance(0.75)
    te = dice(14, 38)
    tr, flip = (te + dice(7, 25), dice(9, 18)) if thin else (dice(450, 900), dice(15, 25))
    signal = relative(spins.gradient_echo(tr, te if thin else dice(15, 26), flip))
    signal[T.WHITE] = signal[T.CORTEX] * dice(0.84, 1.06)
    signal[FLUID] *= dice(0.9, 1.4)
    signal[VEINS] *= dice(0.15, 0.7) if thin else dice(0.6, 1.1)
    signal[[T.PALLIDUM, T.PLEXUS]] *= dice(0.6, 1)
    signal[FATTY] *= dice(0.3, 0.9)
    signal[OUTSIDE] *= dice(0.4, 1)
    signal[T.ARTERY] *= dice(0.5, 1.7)
    protocol = structural(dice, signal, thin=thin)
    protocol.vessels = dice(0.8, 2) if thin else 1
    protocol.dropout, protocol.stripped = dice(0.2, 2), dice.chance(0.3)
    if dice.chance(0.08):  # A later echo.
        protocol.series = True
        protocol.second = protocol.first * np.exp(-dice(4, 20) / spins.t2_star)
    return protocol


def inversion_image(dice: Dice) -> Protocol:
    """One of MP2RAGE's two images: the first nulls the brain, and the second hardly weighs it."""
    spins = Spins.draw(dice)
    if dice.chance(0.6):
        ti = spins.nulling_time(5000, T.WHITE) * dice(0.9, 1.7)
        signal = spins.inversion_recovery(5000, 0, ti) + 0.02 * spins.density
    else:
        signal = spins.inversion_recovery(5000, 0, dice(2200, 3000))
        signal[FLUID] = signal[T.CORTEX] * dice(0.3, 0.7)
    protocol = structural(dice, signal, thin=True)
    protocol.bias, protocol.stripped = dice(0.1, 0.35), dice.chance(0.05)
    return protocol


def field_magnitude(dice: Dice) -> Protocol:
    """The magnitude of a gradient-echo field map: coarse, flat and undistorted, with its scalp."""
    signal = Spins.draw(dice).gradient_echo(dice(300, 900), dice(4, 10), dice(35, 80))
    protocol = structural(dice, signal, thin=False, fat_suppressed=0)
    protocol.pixel_mm, protocol.bias = dice(2, 3.8), dice(0.1, 0.4)
    protocol.stripped, protocol.series = dice.chance(0.08), dice.chance(0.3)
    protocol.second = dice.vary(protocol.first, 0.02) * dice(0.9, 0.98)
    return protocol
