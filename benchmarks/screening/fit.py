"""Fit the shipped measure of motion: `python -m benchmarks.screening.fit ../shared`.

It learns from the corpus with simulated motion. It never sees real motion, nor any scan of the
cohorts on which screening is reported.
"""

import argparse
from pathlib import Path

import msgspec
import nibabel
import numpy as np
from scipy import ndimage
from sklearn.linear_model import LogisticRegression

from benchmarks.screening import cohorts, faults
from scansift.screening.checks import feature_deviations
from scansift.screening.encoder import QcEncoder
from scansift.screening.features import texture_of
from scansift.screening.images import QcImages
from scansift.screening.motion import SHIPPED, MotionGauge

SIZE_PX, SLICES = 224, 2
STRUCTURAL = ("T1w", "T1w-post", "T2w", "FLAIR", "PD")
REGULARISATION = 0.001
# The first stage's channels tell sites apart more than they tell motion.
CHANNELS = 384


def restless(scan, rng):
    """Runs of k-space's lines, in order or in echo trains, taken in up to six other poses."""
    axis = rng.choice(scan.in_plane)
    lines = np.fft.fftfreq(scan.values.shape[axis])
    order = (lines + 0.5) * rng.choice([1, 1, rng.integers(4, 16)]) % 1
    runs = np.searchsorted(np.sort(rng.random(rng.integers(6, 40))), order)
    poses = rng.integers(0, rng.integers(3, 8), runs.max() + 1)[runs]
    poses[np.abs(lines) < rng.uniform(0, 0.04)] = 0
    k_space, reach = np.fft.fft(scan.values, axis=axis), rng.uniform(1.5, 5)
    for pose in np.unique(poses[poses > 0]):
        shift = np.zeros(3)
        shift[scan.in_plane] = rng.normal(0, reach, 2) / np.take(scan.spacing_mm, scan.in_plane)
        turned = ndimage.rotate(scan.values, rng.normal(0, reach), scan.in_plane, False, order=1)
        moved = np.fft.fft(ndimage.shift(turned, shift, order=1), axis=axis)
        np.moveaxis(k_space, axis, 0)[poses == pose] = np.moveaxis(moved, axis, 0)[poses == pose]
    return scan.holding(np.abs(np.fft.ifft(k_space, axis=axis)))


def grainy(scan, rng):
    return scan.holding(faults.rician(scan.values, rng.uniform(0.01, 0.05) * scan.bright, rng))


def examples(rows, encoder, rng):
    """Yield textures, and whether each has moved. A still copy's grain or blur is no motion."""
    for row in rows:
        whole = cohorts.load(row["path"])
        if min(np.take(whole.values.shape, whole.in_plane)) < 32:
            continue
        count = whole.values.shape[whole.axis]
        picked = np.take(whole.values, [int(0.45 * count), int(0.65 * count)], whole.axis)
        scan = whole.holding(picked)
        versions = [(scan, False)]
        if row["label"] in STRUCTURAL:
            versions += [(restless(scan, rng), True), (grainy(restless(scan, rng), rng), True)]
            versions += [(rng.choice([grainy, grainy, faults.blur])(scan, rng), False)]
        for number, (version, moved) in enumerate(versions):
            cropped = QcImages.of(version.volume, SLICES, SIZE_PX).cropped
            shown = cropped if number == 0 else cropped[number % SLICES :][:1]
            for texture in texture_of(encoder.stages(shown)):
                yield texture, moved


def training_rows(shared):
    reported = {
        case.path
        for cohort in cohorts.every(shared, seed=0)
        for case in cohort.cases
        if cohort.name not in cohorts.SETTLED_ON and case.fault == cohorts.GOOD
    }
    rows = cohorts.read_rows(shared / "corpus")
    rows = [row for row in rows if row["path"] not in reported and row["study"] != "BraTS"]
    return [row for row in rows if len(nibabel.load(row["path"]).shape) == 3]


def fit(textures, moved, encoder_digest):
    textures = textures[:, -CHANNELS:]
    centre, scale = textures.mean(axis=0), feature_deviations(textures)
    regression = LogisticRegression(C=REGULARISATION, max_iter=1000)
    weights = regression.fit((textures - centre) / scale, moved).coef_[0] / scale
    offset = float(regression.intercept_[0] - weights @ centre)
    rounded = tuple(float(f"{each:.5g}") for each in weights)
    return MotionGauge(encoder_digest, SIZE_PX, round(offset, 4), rounded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds cohorts/ and corpus/")
    encoder, rows = QcEncoder.shipped(), training_rows(parser.parse_args().shared)
    textures, moved = zip(*examples(rows, encoder, np.random.default_rng(0)), strict=True)
    gauge = fit(np.array(textures), moved, encoder.digest)
    SHIPPED.write_bytes(msgspec.json.encode(gauge) + b"\n")


if __name__ == "__main__":
    main()
