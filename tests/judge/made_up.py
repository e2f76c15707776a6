"""A model whose classifier is told what it sees, so that every probability is known."""

from dataclasses import replace

import numpy as np

from scansift import Model
from scansift.judge.bank import FeatureBank
from scansift.judge.calibration import Calibration
from scansift.judge.rows import judge
from scansift.judge.weighing import Weighing
from scansift.records import Embedding, Scan

SHIPPED = Model.load()
LABELS = SHIPPED.classifier.trained.tolist()
DIMS = 256
T1W, T2W, BODY, NEW, OTHER, SITE = 10 * np.eye(DIMS)[:6]


def points(centre, count=20, seed=0):
    return centre + 0.4 * np.random.default_rng(seed).normal(size=(count, DIMS))


_KINDS = {"T1w": T1W, "T2w": T2W, "non-head": BODY}
MODEL = replace(
    SHIPPED,
    classifier=replace(
        SHIPPED.classifier,
        calibration=Calibration(np.zeros(2), np.zeros(len(LABELS))),
        weighing=Weighing.textbook(0.92),
        bank=FeatureBank(
            np.repeat(list(_KINDS), 200),
            np.vstack([points(each, 200, 10 + n) for n, each in enumerate(_KINDS.values())]),
        ),
    ),
)


def seen(probabilities, point=T1W, **facts):
    """Return the embedding of a scan whose pixels give these probabilities, or this one label."""
    probabilities = {probabilities: 1} if isinstance(probabilities, str) else probabilities
    plain = {"shape": (200, 200, 100), "voxel_mm": (1, 1, 1.5), "plane": "axial", "volumes": 1}
    return Embedding(
        vectors=point[None],
        features=point.astype(np.float16),
        scores=np.log([probabilities.get(label, 1e-5) for label in LABELS]),
        slices=1,
        fingerprint="",
        **plain | facts,
    )


def row(embedding, name=None, header=None, model=MODEL, **options):
    return judge(Scan("1.dcm", (), "dicom", name, header or {}), embedding, model, **options)
