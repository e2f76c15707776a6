"""Protocols of images that have no label: contrasts that a sequence might give, and noise."""

import numpy as np

from scansift.train.simulate.functional import echo_planar
from scansift.train.simulate.protocol import Dice, Protocol
from scansift.train.simulate.structural import structural
from scansift.train.simulate.tissues import DISEASE, FATTY, FLUID, GREY, T


def variant(dice: Dice) -> Protocol:
    """Tissues that are alike vary together, as in life, and the groups vary freely."""
    signal = dice.vary(np.ones(len(T)), 0.15)
    white, fluid = dice.scale(0.55, 1.8) ** dice(0.2, 1), dice.scale(0.08, 4.5)
    signal[[T.WHITE, T.DEEP_VEIN]] = white
    signal[GREY] = dice.vary(white ** np.array([0, 0.25, 0.5, 0.8, 0.1]), 0.04)
    signal[[T.STRIATUM, T.PALLIDUM]] *= dice.scale(0.6, 1.2) ** np.array([0.5, 1])
    signal[FLUID] = dice.vary(np.full(len(FLUID), fluid), 0.1)
    signal[DISEASE] *= dice.scale(0.5, 2.2)
    signal[[T.PLEXUS, T.MUCOSA, T.DURA]] *= dice.scale(0.4, 1.8)
    for large, small in ((T.ARTERY, T.SMALL_ARTERY), (T.VEIN, T.SMALL_VEIN)):
        signal[large] = dice.scale(0.15, 1.2) if dice.chance(0.7) else dice(1.2, 5)
        signal[small] = signal[large] ** dice(0.5, 1) * min(fluid, 1) ** dice(0, 0.5)
    signal[[T.MUSCLE, T.SKIN]] *= dice.scale(0.3, 1.3)
    signal[FATTY] *= dice.scale(0.6, 2.5) * np.array([1, 0.7])
    signal[T.AIR], signal[T.BONE] = 0, dice(0.03, 0.2)
    if dice.chance(0.25):
        protocol = echo_planar(dice, signal, dice(1.2, 3.5))
        protocol.static = dice(0.1, 0.9) * dice.chance(0.25)
    else:
        protocol = structural(dice, signal, thin=dice.chance(0.5))
        protocol.vessels = dice(1, 2) if dice.chance(0.3) else 1
    return protocol


def invented(dice: Dice) -> Protocol:
    """A contrast that no sequence gives."""
    signal = dice.vary(np.full(len(T), 0.7), 0.75)
    signal[[T.WHITE, T.CORTEX]] = dice.vary(np.ones(2), 0.4)
    signal[GREY[1:]] = dice.vary(np.full(4, signal[T.CORTEX]), dice(0.05, 0.5))
    signal[FLUID] = dice.vary(np.full(3, dice.scale(0.08, 3)), dice(0, 0.5))
    signal[T.DEEP_VEIN] = signal[T.WHITE] * dice.scale(0.6, 1.5)
    signal[T.AIR], signal[T.BONE] = 0, signal[T.BONE] * dice.scale(0.05, 1.5)
    if dice.chance(0.3):
        return echo_planar(dice, signal, dice(1.5, 3.5))
    return structural(dice, signal, thin=dice.chance(0.5))


def noise(dice: Dice) -> Protocol:
    """An empty scanner."""
    return Protocol(
        np.zeros(len(T)),
        pixel_mm=dice(0.8, 5),
        blur_mm=dice(0, 3) * dice.chance(0.4),
        noise=1,
        signed=dice.chance(0.5),
        series=dice.chance(0.1),
    )
