"""Measure noise, blur, ghosting, motion and wrap-around, in a few whole slices of any body part."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scansift.judge.encoder import Encoder
from scansift.screening.grids import resized
from scansift.screening.images import ANATOMY, Samples
from scansift.screening.measurement import Measurement

NETWORK = Path(__file__).parents[1] / "weights" / "motion.onnx"
BRIGHTEST = 3
"""Fat and metal count as no brighter than this many times the typical tissue."""

NOISE_BLOCK_PX = 8
FAINT_NOISE = 0.002
TINY = 1e-6


def lack_of_structure(samples: Samples) -> float:
    """Return the log ratio of all variation in the slices to its coarse part, the anatomy."""
    slices = samples.slices.clip(-BRIGHTEST, BRIGHTEST)
    whole, coarse = (float(x.std(axis=(1, 2)).mean()) for x in (slices, resized(slices, 6, 6)))
    return float(np.log((whole + 0.03) / (coarse + 0.001)))


def noise(samples: Samples) -> tuple[float, float, float]:
    """Return the noise's deviation in the smoother tissue, in air, and in the noisiest patch.

    Immerkær's filter ignores most edges, and no patch is all edges.
    """
    slices = samples.slices
    residual = np.abs(np.diff(np.diff(slices, 2, axis=1), 2, axis=2)) * np.sqrt(np.pi / 2) / 6
    rows, columns = (side // NOISE_BLOCK_PX for side in slices.shape[1:])
    blocks, levels = resized(residual, rows, columns), resized(slices, rows, columns)
    tissue, air = blocks[levels > 2 * ANATOMY], blocks[levels < ANATOMY / 2]
    smoothest = np.sort(tissue if tissue.size else blocks, axis=None)
    patches = sliding_window_view(blocks, np.minimum(blocks.shape[1:], 4), (1, 2)).min(axis=(3, 4))
    in_air = float(np.median(air)) if air.size > 0.1 * blocks.size else 0
    return (
        float(np.hypot(smoothest[len(smoothest) // 4], FAINT_NOISE)),
        in_air,
        float(patches.max()),
    )


def blur_mm(samples: Samples, noise: float) -> float:
    """Return the full width at half maximum of the blur at edges, along the softer axis.

    The softer an edge, the nearer its squared step over four pixels is to 16 times that over one.
    """
    widths = []
    for axis, pixel_mm in enumerate(samples.pixel_mm, 1):
        lines = np.moveaxis(samples.slices, axis, 0)
        over_one, over_four = (float(np.square(lines[n:] - lines[:-n]).mean()) for n in (1, 4))
        of_noise = min(noise**2, 0.7 * over_one)
        ratio = min((over_four - of_noise + TINY) / (over_one - of_noise + TINY), 15.8)
        widths.append(1.86 * pixel_mm * np.sqrt(max(ratio, 1) / (16 - ratio)))
    return float(max(widths))


def ghosting(samples: Samples) -> float:
    """Return the strength of the strongest ghost along rows or columns, as a share of the image's.

    A shifted copy of the image ripples its log spectrum, so it is a peak of the cepstrum.
    """
    slices = samples.slices.clip(max=BRIGHTEST)
    power = np.abs(np.fft.rfft2(slices - slices.mean(axis=(1, 2), keepdims=True))) ** 2
    log_power = np.log(power + TINY * (power.mean() + TINY)).mean(axis=0)
    down, across = log_power.mean(axis=1), log_power.mean(axis=0)
    columns = np.abs(np.fft.fftfreq(slices.shape[2], 1 / slices.shape[2])).round().astype(int)
    peaks = []
    for lines in ((down + np.roll(down[::-1], 1)) / 2, across[columns]):
        ripple = lines - np.convolve(np.pad(lines, 4, mode="wrap"), np.ones(9) / 9, "valid")
        ripple[[-1, 0, 1]] = 0  # The centre of k-space is a peak in every scan.
        cepstrum = np.abs(np.fft.rfft(ripple))[len(ripple) // 12 :] / len(ripple)
        # Chance gives peaks too, the more so the fewer the slices.
        peaks.append(max(cepstrum.max() - 2.5 * np.median(cepstrum), 0.1 * cepstrum.max()))
    return float(max(peaks)) + TINY


def motion(samples: Samples) -> float:
    """Return the size of the ripples and smear of motion, as a share of the tissue's level."""
    anatomy = samples.slices > ANATOMY
    box = [slice(None)]
    for profile in (anatomy.sum(axis=(0, 2)), anatomy.sum(axis=(0, 1))):
        filled = np.flatnonzero(profile >= 0.1 * profile.max())
        box.append(slice(max(filled[0] - 8, 0), filled[-1] + 9))
    cropped = samples.slices[tuple(box)].clip(0, BRIGHTEST)
    return float(np.exp(_network().session.run(None, {"slices": cropped})[0].mean()))


@cache
def _network() -> Encoder:
    return Encoder(NETWORK.read_bytes())


def wrap_around(samples: Samples) -> Measurement:
    """Measure the share of an edge across which tissue runs on into the opposite edge."""
    found, has_air = [], np.mean(samples.slices < ANATOMY / 2) > 0.1
    for axis, edges in ((1, "top and bottom"), (2, "left and right")):
        lines = np.moveaxis(samples.slices, axis, 0)
        filled = np.flatnonzero(np.ptp(lines, axis=(1, 2)))  # Zeros may have been added since.
        kept = lines[filled[0] : filled[-1] + 1] if filled.size > 8 else lines
        first, inner_first, inner_last, last = kept[[0, 3, -4, -1]].clip(0, 2)
        crosses = np.minimum(first, last) > ANATOMY
        # A symmetric head that is cut on both sides has like edges too, but is as alike further in.
        edges_differ, insides_differ = (
            (np.abs(a - b) * crosses).sum() for a, b in ((first, last), (inner_first, inner_last))
        )
        crossing = crosses.mean() * max(1 - (edges_differ + TINY) / (insides_differ + TINY), 0) ** 2
        found.append(Measurement(float(crossing * has_air), detail=edges))
    return max(found, key=lambda each: each.value)
