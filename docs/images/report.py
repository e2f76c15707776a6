"""Remake report.png: simulate a small archive, scan it, and photograph its review.

python -m docs.images.report
"""

import contextlib
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from scansift.api.scanning import scan_into
from tests.browser import launched
from tests.services import running

HERE = Path(__file__).resolve().parent
HEADS = HERE.parents[2] / "shared/heads"

# A series' noise, and the brightness of each tissue in the order of the maps.
SERIES = {
    "t1": (3, [0, 100, 66, 14, 30, 76, 84, 92, 66, 55, 45, 70, 40, 20, 55, 50, 150, 10, 110]),
    "t2": (2, [0, 30, 45, 100, 85, 42, 38, 24, 44, 70, 70, 8, 10, 100, 18, 55, 65, 4, 40]),
    "flair": (4, [0, 76, 100, 12, 35, 90, 84, 66, 95, 150, 90, 10, 15, 10, 45, 80, 120, 8, 70]),
    "ct": (3, [-1000, 26, 37, 6, 16, 36, 34, 33, 37, 20, 25, 45, 45, 10, 45, 30, 0, 1400, 600]),
}  # fmt: skip
SLICE_MM = 4


def acquire(head, name, random):
    """Give tissues their brightness and some texture, then average into voxels and add noise."""
    noise, brightness = SERIES[name]
    signal = uniform_filter(np.float32(brightness)[np.asarray(head.dataobj)], (2, 2, SLICE_MM))
    signal = signal[:, :, ::SLICE_MM]
    texture, real, imaginary = random.standard_normal((3, *signal.shape), dtype=np.float32)
    if name == "ct":
        voxels = signal + noise * real
    else:
        signal *= 1 + 0.4 * uniform_filter(texture, (5, 5, 1))
        voxels = 8 * np.hypot(signal + noise * real, noise * imaginary)
    return nibabel.Nifti1Image(np.int16(voxels), head.affine @ np.diag([1, 1, SLICE_MM, 1]))


def simulate(folder):
    random = np.random.default_rng(0)
    for number, file in enumerate(sorted(HEADS.glob("*.nii.gz"))[:5], 1):
        stored = nibabel.load(file)
        head = nibabel.Nifti1Image(np.asarray(stored.dataobj), stored.affine)
        visit = folder / f"{number:03}"
        visit.mkdir(parents=True)
        for name in SERIES:
            if name in ("t1", "t2") or random.random() < 0.65:
                nibabel.save(acquire(head, name, random), visit / f"{name}.nii")
        if number == 4:
            brain = np.uint8((head.dataobj > 0) & (head.dataobj < 13))
            nibabel.save(nibabel.Nifti1Image(brain, head.affine), visit / "series_12.nii")
    # A common fault of real archives: a scan under another's name.
    (folder / "003/t2.nii").replace(folder / "003/flair.nii")


def main():
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        simulate(Path("archive"))
        scan_into("archive", "results", cache=False)
        with (
            running(Path(scratch), "review", "results") as server,
            launched("chromium", scratch) as page,
        ):
            page.resize((1366, 712))
            page.open(server.log.split()[0])
            page.find(".cards:last-child .card:nth-child(3) img")
            page.press("Right")
            page.find(".card[aria-current]")
            picture = page.photograph()
    small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(HERE / "report.png", optimize=True)


if __name__ == "__main__":
    main()
