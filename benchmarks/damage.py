"""Do to real vendor series what transfers and anonymisers do, and see what is filed.

    python -m benchmarks.damage ../shared/dicom --draws 2000

The model is given no chance to save a draw: every scan in which the reader finds no fault has its
class confirmed. A draw is right if all that is then filed equals the clean export.
"""

import argparse
import copy
import json
import random
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import pydicom
from pydicom.uid import generate_uid

from scansift.api.exporting import bids_with
from scansift.catalogue import Catalogue, record
from scansift.judge.model import Model
from scansift.runner import Runner

# Each is filed under a class that asks for no value but those in its headers.
SERIES = {
    "big-endian": "T2w", "ct-gantry-tilt": "CT", "dual-echo-pd-t2": "T2w", "dwi-4d-classic": "DWI",
    "enhanced-canon": "DWI", "enhanced-siemens-xa": "BOLD", "ge-4d-classic": "BOLD",
    "jpeg-ls": "T1w", "magnitude-phase": "SWI", "oblique": "DWI", "pet-per-slice-rescale": "CT",
    "sagittal": "T1w", "siemens-mosaic": "BOLD", "siemens-mosaic-reversed": "BOLD",
    "siemens-mosaic-sagittal": "BOLD", "uih-grid": "DWI",
}  # fmt: skip
UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID")
VARIED = {
    "StudyTime": "235900", "SeriesTime": "235900", "StudyDate": "20011231", "TriggerTime": "40",
    "RepetitionTime": "3210", "EchoTime": "77", "FlipAngle": "33", "SeriesNumber": "99",
    "ImageType": ["ORIGINAL", "PRIMARY", "OTHER"], "SeriesDescription": "other task-rest",
    "ProtocolName": "other", "WindowCenter": "123", "SliceThickness": "9",
}  # fmt: skip


def drop(files, rng):
    start = rng.randrange(len(files))
    run = range(start, start + rng.randint(1, max(1, len(files) // 2)))
    lost = set(run if rng.random() < 0.5 else rng.sample(range(len(files)), min(2, len(files) - 1)))
    files[:] = [each for at, each in enumerate(files) if at not in lost] or files[:1]
    return "drop"


def double(files, rng):
    twins = copy.deepcopy(files if rng.random() < 0.5 else [rng.choice(files)])
    if renewed := rng.random() < 0.5:
        for twin in twins:
            twin.SOPInstanceUID = _uid(rng)
    files += twins
    return "double under new UIDs" if renewed else "double"


def reorder(files, rng):
    rng.shuffle(files)
    return "reorder"


def change_uids(files, rng):
    names = rng.sample(UIDS, rng.randint(1, len(UIDS)))
    how = rng.choice(["blank", "renew", "renew in each file", "renew midway"])
    for name in names:
        shared = "" if how == "blank" else _uid(rng)
        for each in _midway(files, rng) if how == "renew midway" else files:
            setattr(each, name, _uid(rng) if how == "renew in each file" else shared)
    return f"{how}: {' '.join(sorted(names))}"


def strip_private(files, rng):
    for each in (some := rng.choice([files, _midway(files, rng)])):
        each.remove_private_tags()
    return "strip private tags" + " midway" * (len(some) < len(files))


def vary(files, rng):
    name = rng.choice(list(VARIED))
    for each in _midway(files, rng):
        is_mosaic = name == "ImageType" and "MOSAIC" in each.get(name, ())
        setattr(each, name, [*VARIED[name], "MOSAIC"] if is_mosaic else VARIED[name])
    return f"vary {name}"


DAMAGES = (drop, double, reorder, change_uids, strip_private, vary)


def _midway(files, rng):
    return files[rng.randrange(1, len(files)) :] if len(files) > 1 else []


def _uid(rng):
    return generate_uid(entropy_srcs=[str(rng.random())])


@dataclass
class Draw:
    """`verdict` is `same`, `stopped` (nothing wrong was filed, but not all was) or `wrong`."""

    seed: int
    series: str
    damage: list[str]
    verdict: str
    lost_only_ends: bool


class Trial:
    """Keeps the series and their clean exports."""

    def __init__(self, folder, runner):
        self._folder, self._runner, self._model = Path(folder), runner, Model.load()
        self._files, self._clean = {}, {}

    def draw(self, seed):
        rng = random.Random(seed)
        series = rng.choice(list(SERIES))
        if series not in self._files:
            self._files[series] = self._read(series)
            self._clean[series] = self._export(series, self._files[series])
            assert self._clean[series], f"{series} is not filed even when clean"
        files = copy.deepcopy(self._files[series])
        damage = [each(files, rng) for each in rng.sample(DAMAGES, rng.choice([1, 1, 2, 3]))]
        images, clean = self._export(series, files), self._clean[series]
        if not all(any(_same(image, each) for each in clean) for image in images):
            verdict = "wrong"
        elif len(images) == len(clean):
            verdict = "same"
        else:
            verdict = "stopped" if len(images) < len(clean) else "wrong"
        return Draw(seed, series, damage, verdict, _lost_only_ends(files, self._files[series]))

    def _read(self, series):
        files = [pydicom.dcmread(each) for each in (self._folder / series).iterdir()]
        files.sort(key=lambda each: (int(each.InstanceNumber), each.filename))
        for place, each in enumerate(files):
            each.SeriesDescription = f"{each.get('SeriesDescription', '')} task-rest"[-64:]
            each.place = place
        return files

    def _export(self, series, files):
        with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            source, results, out = (Path(scratch, name) for name in ("in", "results", "out"))
            source.mkdir()
            for number, each in enumerate(files):
                each.save_as(source / f"{number:04}.dcm")
            with Catalogue.open(results, create=True) as catalogue:
                record(self._runner, catalogue, [source], self._model, thumbnails=False)
                rows = catalogue.rows(embeddings=True)
                sound = (row for row in rows if row.embedding and not row.embedding.doubts)
                catalogue.decide(labels={row.number: SERIES[series] for row in sound})
            bids_with(self._runner, results, out)
            return [_load(each) for each in out.glob("sub-*/**/*.nii.gz")]


def _lost_only_ends(files, whole):
    """Tell whether files were lost, and those that are left were acquired one after another."""
    places = {each.place for each in files}
    return len(places) < len(whole) and max(places) - min(places) + 1 == len(places)


def _load(file):
    """Return all that an analysis would take from a filed scan, whatever its order of axes."""
    image = nibabel.load(file)
    upright = nibabel.as_closest_canonical(image)
    stem = str(file).removesuffix(".nii.gz")
    sidecar = json.loads(Path(f"{stem}.json").read_text())
    facts = {"voxels": upright.get_fdata(dtype="f4"), "affine": upright.affine}
    facts |= {name: sidecar[name] for name in ("RepetitionTime", "EchoTime") if name in sidecar}
    if Path(f"{stem}.bvec").exists():
        axes = image.affine[:3, :3] / nibabel.affines.voxel_sizes(image.affine)
        axes[:, 0] *= -np.sign(np.linalg.det(axes))
        facts |= {"b": np.loadtxt(f"{stem}.bval"), "directions": axes @ np.loadtxt(f"{stem}.bvec")}
    return stem.rpartition("_")[2], facts


def _same(one, other):
    (suffix, facts), (other_suffix, others) = one, other
    return (suffix, facts.keys()) == (other_suffix, others.keys()) and all(
        np.shape(value) == np.shape(others[name]) and np.allclose(value, others[name], 1e-4, 2e-3)
        for name, value in facts.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="The folders of real vendor DICOM.")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    options = parser.parse_args()
    counts = Counter()
    with Runner(jobs=1, cache=False) as runner:
        trial = Trial(options.folder, runner)
        for seed in range(options.first, options.first + options.draws):
            draw = trial.draw(seed)
            is_traceless = draw.verdict == "wrong" and draw.lost_only_ends
            counts["wrong, having lost only an end" if is_traceless else draw.verdict] += 1
            if draw.verdict == "wrong":
                print(draw, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
