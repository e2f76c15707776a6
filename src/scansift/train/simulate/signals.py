"""MR signal equations, giving each tissue's brightness."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scansift.records import Floats
from scansift.train.simulate import tissues
from scansift.train.simulate.protocol import Rng
from scansift.train.simulate.tissues import T

# People differ little in their brain tissue, and much in their scalp and their disease.
_SPREAD = np.full(len(T), 0.1)
_SPREAD[tissues.BRAIN + tissues.FLUID] = 0.035
_SPREAD[tissues.OUTSIDE + tissues.DISEASE] = 0.17

# The rise in 1/T1, per second, after a usual dose of gadolinium.
_GADOLINIUM = {
    T.ARTERY: 5, T.VEIN: 5, T.SMALL_ARTERY: 3, T.SMALL_VEIN: 3.5, T.DEEP_VEIN: 0.3, T.PLEXUS: 2.5,
    T.MUCOSA: 3, T.DURA: 2, T.TUMOUR: 3, T.SKIN: 0.5, T.MUSCLE: 0.25, T.MARROW: 0.4, T.CORTEX: 0.04,
}  # fmt: skip


@dataclass(frozen=True)
class Spins:
    """One person's tissues at one field strength. Times are in milliseconds."""

    density: Floats
    t1: Floats
    t2: Floats
    t2_star: Floats
    diffusivity: Floats

    @classmethod
    def draw(cls, rng: Rng) -> Self:
        """Draw a person, at a field of 1 to 7 tesla and mostly 1.5 or 3."""
        field = (rng(1, 7) if rng.bernoulli(0.1) else 3 if rng.bernoulli(0.55) else 1.5) / 1.5
        lengthening = np.where(tissues.T1_MS < 3000, field**0.42, 1)
        iron = np.ones(len(T))
        iron[[T.STRIATUM, T.PALLIDUM]] = 1.05 - 0.35 * rng(0, 1) ** 2  # It gathers with age.
        return cls(
            density=rng.vary(tissues.DENSITY, _SPREAD * 0.6),
            t1=rng.vary(tissues.T1_MS * lengthening, _SPREAD * 1.3),
            t2=rng.vary(tissues.T2_MS * iron * 1.06 * field**-0.15, _SPREAD * 1.3),
            t2_star=rng.vary(tissues.T2_STAR_MS * iron * 1.2 * field**-0.4, _SPREAD * 1.5),
            diffusivity=rng.vary(tissues.DIFFUSIVITY, _SPREAD * 1.3),
        )

    def enhanced(self, rng: Rng) -> Self:
        """Return the same tissues after contrast agent."""
        rise = np.array([_GADOLINIUM.get(tissue, 0) for tissue in T]) * rng.scale(0.35, 1.8)
        rise[T.TUMOUR] *= rng.bernoulli(0.85)
        rise[[T.SMALL_ARTERY, T.SMALL_VEIN, T.DEEP_VEIN]] *= rng(0.15, 1)
        rise[T.DURA] *= rng(0.1, 1.3)
        return replace(self, t1=1 / (1 / self.t1 + rng.vary(rise, 0.25) / 1000))

    def unmyelinated(self, rng: Rng) -> Self:
        """Make an infant's white matter, which is as wet as its cortex or wetter."""
        spins = replace(self, density=self.density.copy(), t1=self.t1.copy(), t2=self.t2.copy())
        wetness = rng(1, 1.45)
        spins.density[T.WHITE] = self.density[T.CORTEX]
        spins.t1[T.WHITE] = self.t1[T.CORTEX] * wetness**0.6
        spins.t2[T.WHITE] = self.t2[T.CORTEX] * wetness
        return spins

    def spin_echo(self, tr: float, te: float) -> Floats:
        """Return each tissue's spin-echo signal: saturation recovery, then T2 decay."""
        signal: Floats = self.density * (1 - np.exp(-tr / self.t1)) * np.exp(-te / self.t2)
        return signal

    def inversion_recovery(self, tr: float, te: float, ti: float) -> Floats:
        """Return the magnitude of a spin echo that follows an inversion."""
        recovered = 1 - 2 * np.exp(-ti / self.t1) + np.exp(-tr / self.t1)
        signal: Floats = self.density * np.abs(recovered) * np.exp(-te / self.t2)
        return signal

    def nulling_time(self, tr: float, tissue: T) -> float:
        """Return the inversion time at which a tissue gives no signal."""
        return float(self.t1[tissue] * np.log(2 / (1 + np.exp(-tr / self.t1[tissue]))))

    def gradient_echo(self, tr: float, te: float, flip_deg: float) -> Floats:
        """Return the steady-state signal of a spoiled gradient echo."""
        flip, kept = np.radians(flip_deg), np.exp(-tr / self.t1)
        steady = np.sin(flip) * (1 - kept) / (1 - np.cos(flip) * kept)
        signal: Floats = self.density * steady * np.exp(-te / self.t2_star)
        return signal

    def diffusion(self, b_value: float) -> Floats:
        """Return the share of signal left at a b-value in s/mm². A slow pool outlasts high ones."""
        decay = b_value / 1000 * self.diffusivity
        left: Floats = np.exp(-decay / (1 + 0.12 * decay * (self.diffusivity < 2)))
        return left


def relative(signal: Floats) -> Floats:
    """Scale so that the brighter of white matter and cortex is 1."""
    scaled: Floats = signal / max(signal[T.WHITE], signal[T.CORTEX])
    return scaled
