"""Which scans are called faceless, among real scans and those that are defaced here."""

from collections import defaultdict

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.heads import changes
from benchmarks.markdown import table
from benchmarks.screening import faults
from scansift.screening.anatomy import Anatomy
from scansift.screening.features import PlacedScan

# Model-labelled, from a sagittal cut through the nose and another through an eye.
WITH_FACES = (
    *("corpus/0200", "corpus/0228", "corpus/0246", "corpus/0324", "corpus/0333", "corpus/0384"),
    *("corpus/0142", "corpus/0419", "corpus/0345", "corpus/0071", "corpus/0470", "corpus/0303"),
    *("corpus/0139", "corpus/0348", "corpus/0587", "corpus/0327", "fresh/068", "fresh/131"),
    *("fresh/048", "fresh/001", "fresh/003", "fresh/106", "fresh/030"),
)
DEFACED = ("ds000247", "studyforrest", "QAP-test", "MNE-ecog", "TCIA-ReMIND", "Ljubljana-MS")
STRUCTURAL = ("T1w", "T1w-post", "T2w", "FLAIR", "PD", "CT")


def in_template(scan):
    """Return each voxel's place in the template, as a defacing tool's registration would."""
    placement = PlacedScan.of(scan.volume).placement
    places_mm = (np.indices(scan.values.shape).reshape(3, -1).T + 0.5) * scan.spacing_mm
    return placement.in_template(places_mm.T).reshape(3, *scan.values.shape)


def sheared(scan, rng):
    """All is removed in front of a plane that passes just below the front of the brain."""
    _, forward, up = in_template(scan)
    is_face = (forward - rng.uniform(198, 206)) > rng.uniform(0.6, 1.2) * (up - 118)
    return scan.holding(np.where(is_face, scan.values.min(), scan.values))


def boxed(scan, rng):
    """A box is removed, from the brow down."""
    _, forward, up = in_template(scan)
    is_face = (forward > rng.uniform(160, 185)) & (up < rng.uniform(100, 112))
    return scan.holding(np.where(is_face, scan.values.min(), scan.values))


def back_to_front(scan, _rng):
    return scan.holding(scan.values[:, ::-1])


def tilted(scan, rng):
    degrees = rng.choice([-1, 1]) * rng.uniform(20, 35)
    margins = [(side // 5,) * 2 for side in scan.values.shape]  # so that the face stays in view
    padded = scan.holding(np.pad(scan.values, margins, constant_values=scan.values.min()))
    return changes.transformed(padded, Rotation.from_euler("x", degrees, degrees=True).as_matrix())


def mouth_removed(scan, _rng):
    """A defacing that has missed."""
    _, forward, up = in_template(scan)
    return scan.holding(np.where((forward > 150) & (up < 65), scan.values.min(), scan.values))


def faint_face(scan, _rng):
    """The front of the head is far from the coil."""
    gain = np.interp(in_template(scan)[1], [120, 200], [1, 0.15])
    return scan.holding(scan.values.min() + (scan.values - scan.values.min()) * gain)


KEEP_THE_FACE = (
    *(back_to_front, tilted, mouth_removed, faint_face, faults.upside_down, faults.wrong_plane),
    *(faults.noise, changes.z_scored, changes.shaded, changes.thick_slices, changes.squeezed),
)


def verdicts(scan):
    found = Anatomy.of(PlacedScan.of(scan.volume).head)
    return found.face, found.stripped


def face_table(scans, seed):
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for name, (row, scan) in scans.items():
        if name in WITH_FACES:
            found["With a face"].append(verdicts(scan))
            for change in KEEP_THE_FACE:
                found["Those, changed in 11 ways that keep it"].append(verdicts(change(scan, rng)))
            for change in (sheared, boxed):
                found["Those, defaced here"].append(verdicts(change(scan, rng)))
        elif row.get("skull_stripped") == "yes":
            found["Stripped, as their sources say"].append(verdicts(scan))
        elif row["study"] in DEFACED and row["label"] in STRUCTURAL:
            found["Defaced by their sources"].append(verdicts(scan))
    rows = [
        [name, len(each), *(sum(pair[at] is it for pair in each) for at, it in COUNTED)]
        for name, each in found.items()
    ]
    return table(["Scans", "Count", "`face` true", "False", "`stripped` true", "False"], rows)


COUNTED = ((0, True), (0, False), (1, True), (1, False))
