"""Do to real vendor series what transfers and anonymisers do, and see what is filed.

    python -m benchmarks.damage ../shared/dicom --draws 2000

The model is given no chance to save a draw: every scan in which the reader finds no fault has its
class confirmed. A draw is right if all that is then filed equals the clean export. With
`--further`, one of each draw's damages comes from a second list.
"""

import argparse
import copy
import json
import random
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
import pydicom
from pydicom.uid import generate_uid

from scansift.api.exporting import export_with
from scansift.catalogue import ScanOptions, record
from scansift.export.bids.layout import BidsLayout
from scansift.judge.model import Model
from scansift.results_folder import open_results
from scansift.runner import Runner

# Each is filed under a class that asks for no value but those in its headers.
SERIES = {
    "big-endian": "T2w", "ct-gantry-tilt": "CT", "dual-echo-pd-t2": "T2w", "dwi-4d-classic": "DWI",
    "enhanced-canon": "DWI", "enhanced-siemens-xa": "BOLD", "ge-4d-classic": "BOLD",
    "jpeg-ls": "T1w", "magnitude-phase": "SWI", "oblique": "DWI", "pet-per-slice-rescale": "CT",
    "sagittal": "T1w", "siemens-mosaic": "BOLD", "siemens-mosaic-reversed": "BOLD",
    "siemens-mosaic-sagittal": "BOLD", "uih-grid": "DWI",
}  # fmt: skip
TRACELESS = ("lost an end", "lost Philips' scale")
UIDS = ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID")
VARIED = {
    "StudyTime": "235900", "SeriesTime": "235900", "StudyDate": "20011231", "TriggerTime": "40",
    "RepetitionTime": "3210", "EchoTime": "77", "FlipAngle": "33", "SeriesNumber": "99",
    "ImageType": "FILTERED", "SeriesDescription": "other task-rest",
    "ProtocolName": "other", "WindowCenter": "123", "SliceThickness": "9",
}  # fmt: skip
ALSO_VARIED = {
    "PixelSpacing": [2.2, 2.2], "SpacingBetweenSlices": "11", "InversionTime": "444",
    "EchoNumbers": "3", "AcquisitionNumber": "50", "AcquisitionTime": "235900",
    "PatientID": "another", "PatientName": "Another^Name", "Manufacturer": "Another",
    "ImageOrientationPatient": [1, 0, 0, 0, 0.8, 0.6], "ContrastBolusAgent": "gadobutrol",
}  # fmt: skip
BLANKED = (
    *("SeriesNumber", "InstanceNumber", "AcquisitionNumber", "AcquisitionTime", "EchoNumbers"),
    *("PatientID", "Manufacturer", "SpacingBetweenSlices", "SliceThickness", "SeriesTime"),
)


@dataclass
class File:
    """One of a series' files, and what is to be done to it."""

    place: int
    stripped: bool = False
    kept: float = 1
    folder: str = ""
    tags: dict = field(default_factory=dict)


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
            twin.tags["SOPInstanceUID"] = _uid(rng)
    files += twins
    return "double under new UIDs" if renewed else "double"


def reorder(files, rng):
    rng.shuffle(files)
    return "reorder"


def change_uids(files, rng):
    names = rng.sample(UIDS, rng.randint(1, len(UIDS)))
    how = rng.choice(["blank", "renew", "renew in each file", "renew midway"])
    some = _midway(files, rng) if how == "renew midway" else files
    for name in names:
        shared = "" if how == "blank" else _uid(rng)
        for each in some:
            each.tags[name] = _uid(rng) if how == "renew in each file" else shared
    return f"{how}: {' '.join(sorted(names))}"


def strip_private(files, rng):
    for each in (some := rng.choice([files, _midway(files, rng)])):
        each.stripped = True
    return "strip private tags" + " midway" * (len(some) < len(files))


def vary(files, rng, values=VARIED):
    name = rng.choice(list(values))
    for each in _midway(files, rng):
        each.tags[name] = values[name]
    return f"vary {name}"


def blank(files, rng):
    names = rng.sample(BLANKED, rng.randint(1, 3))
    for each in (some := rng.choice([files, _midway(files, rng)])):
        each.tags |= dict.fromkeys(names, "")
    return f"blank {' '.join(sorted(names))}" + " midway" * (len(some) < len(files))


def cut_short(files, rng):
    rng.choice(files).kept = rng.uniform(0.02, 0.98)
    return "cut a file short"


def scatter(files, rng):
    for each in files:
        each.folder = rng.choice("abc")
    return "scatter over folders"


def split(files, rng):
    tags = {"SeriesInstanceUID": _uid(rng), "SeriesNumber": "99", "SeriesDescription": "task-rest"}
    for each in _midway(files, rng):
        each.tags |= tags
    return "split into two series"


DAMAGES = (drop, double, reorder, change_uids, strip_private, vary)
FURTHER = (partial(vary, values=ALSO_VARIED), blank, cut_short, scatter, split)


def _midway(files, rng):
    return files[rng.randrange(1, len(files)) :] if len(files) > 1 else []


def _uid(rng):
    return generate_uid(entropy_srcs=[str(rng.random())])


@dataclass
class Draw:
    """What came of one damaged series.

    Attributes:
        verdict: `same`, `stopped` (less was filed, all right), one of `TRACELESS`, or `wrong`.
        differences: Between each filed image and the clean one that is most like it.
    """

    seed: int
    series: str
    damage: list[str]
    verdict: str
    differences: set[str]


class Trial:
    """Keeps the series and their clean exports."""

    def __init__(self, folder, runner):
        self._folder, self._runner, self._model = Path(folder), runner, Model.load()
        self._contents, self._stacks, self._clean = {}, {}, {}

    def draw(self, seed, further=False):
        rng = random.Random(seed)
        series = rng.choice(list(SERIES))
        if series not in self._contents:
            self._read(series)
        files = list(map(File, range(len(self._contents[series]))))
        if series not in self._clean:
            self._clean[series] = self._export(series, files)
            assert self._clean[series], f"{series} is not filed even when clean"
        damages = rng.sample(DAMAGES, rng.choice([1, 1, 2, 3]))
        if further:
            damages[rng.randrange(len(damages))] = rng.choice(FURTHER)
        damage = [each(files, rng) for each in damages]
        images, clean = self._export(series, files), self._clean[series]
        nearest = (min((_differences(image, each) for each in clean), key=len) for image in images)
        differences = set().union(*nearest)
        if not differences and len(images) <= len(clean):
            verdict = "same" if len(images) == len(clean) else "stopped"
        elif "fewer" in differences and _lost_only_ends(files, self._stacks[series]):
            verdict = "lost an end"
        elif differences == {"scale"} and any(each.stripped for each in files):
            verdict = "lost Philips' scale"
        else:
            verdict = "wrong"
        return Draw(seed, series, damage, verdict, differences)

    def _read(self, series):
        """Keep each file's bytes with and without private tags, in order of acquisition."""
        headers = [pydicom.dcmread(each) for each in (self._folder / series).iterdir()]
        headers.sort(key=lambda each: (int(each.InstanceNumber), each.filename))
        self._stacks[series] = [(each.get("EchoTime"), "P" in each.ImageType) for each in headers]
        self._contents[series] = []
        for each in headers:
            each.SeriesDescription = f"{each.get('SeriesDescription', '')} task-rest"[-64:]
            whole = _encoded(each)
            each.remove_private_tags()
            self._contents[series].append((whole, _encoded(each)))

    def _export(self, series, files):
        with TemporaryDirectory() as scratch:
            source, results, out = (Path(scratch, name) for name in ("in", "results", "out"))
            for number, each in enumerate(files):
                content = _edited(self._contents[series][each.place][each.stripped], each.tags)
                (folder := source / each.folder).mkdir(parents=True, exist_ok=True)
                (folder / f"{number:04}.dcm").write_bytes(content[: int(each.kept * len(content))])
            with open_results(results, "create") as catalogue:
                record(
                    self._runner, catalogue, [source], self._model, ScanOptions(thumbnails=False)
                )
                rows = catalogue.rows(embeddings=True)
                sound = (row for row in rows if row.embedding and not row.embedding.doubts)
                catalogue.decide(labels={row.number: SERIES[series] for row in sound})
            export_with(self._runner, results, out, BidsLayout())
            return [_load(each) for each in out.glob("sub-*/**/*.nii.gz")]


def _edited(content, tags):
    if not tags:
        return content
    header = pydicom.dcmread(BytesIO(content))
    for name, value in tags.items():
        setattr(header, name, [*header.ImageType, value] if name == "ImageType" else value)
    return _encoded(header)


def _encoded(header):
    with warnings.catch_warnings(action="ignore"):
        header.save_as(buffer := BytesIO())
    return buffer.getvalue()


def _lost_only_ends(files, stacks):
    """Tell whether files were lost and, of each echo and part, the rest follow one another."""
    left = {each.place for each in files}
    kept = defaultdict(str)
    for place, stack in enumerate(stacks):
        kept[stack] += "01"[place in left]
    return len(left) < len(stacks) and all("0" not in each.strip("0") for each in kept.values())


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


def _differences(filed, clean):
    (suffix, facts), (clean_suffix, wanted) = filed, clean
    found = {name for name in {*facts, *wanted} if not _close(facts.get(name), wanted.get(name))}
    voxels, others = facts["voxels"], wanted["voxels"]
    if voxels.size < others.size:
        found.add("fewer")
    elif "voxels" in found and voxels.shape == others.shape:
        is_linear = np.corrcoef(voxels.ravel(), others.ravel())[0, 1] > 0.999999
        found = found - {"voxels"} | {"scale"} if is_linear else found | {"values"}
    return found | ({suffix} - {clean_suffix})


def _close(one, other):
    if one is None or other is None or np.shape(one) != np.shape(other):
        return False
    return np.array_equal(one, other) or np.allclose(one, other, 1e-4, 2e-3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="The folders of real vendor DICOM.")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    parser.add_argument("--further", action="store_true")
    options = parser.parse_args()
    counts = Counter()
    with Runner(jobs=1, cache=False) as runner:
        trial = Trial(options.folder, runner)
        for seed in range(options.first, options.first + options.draws):
            draw = trial.draw(seed, options.further)
            counts[draw.verdict] += 1
            if draw.differences or draw.verdict == "wrong":
                print(draw)
            if counts.total() % 100 == 0 or counts.total() == options.draws:
                print(f"After {counts.total()} draws: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
