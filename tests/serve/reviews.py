"""A small trial's results, and `scansift review` running on them."""

import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scansift.api.scanning import scan_with
from scansift.judge.model import Model
from scansift.outputs.views import publish
from scansift.records import Status
from scansift.results_folder import open_results
from tests.builders import phantom, write_nifti, write_zip
from tests.services import running

GUESSES = {
    "sub-1/t1.nii.gz": ("T1w", Status.OK),
    "sub-1/series.nii.gz": ("BOLD", Status.OK),
    "sub-1/x.nii.gz": ("T2w", Status.REVIEW),
    "sub-2/t1.nii.gz": ("T1w", Status.REVIEW),
    "sub-3/t1.nii.gz": ("T1w", Status.REVIEW),
    "late.zip/sub-4/t1.nii.gz": ("T1w", Status.REVIEW),
}


def series():
    """Each slice of each volume has a square whose value is 100 x volume + 10 x slice."""
    data = phantom((60, 64, 16, 3))
    data[24:36, 26:38] = 100 * np.arange(1, 4) + 10 * np.arange(1, 17)[:, None]
    return data


def lay_out_trial(folder, runner):
    """Scan phantoms, and give them the model's guesses that `GUESSES` lists."""
    for seed, name in enumerate(GUESSES):
        data = series() if "series" in name else None
        write_nifti(folder / "in" / name.replace(".zip", ""), data, seed=seed)
    write_zip(folder / "in/late.zip", (folder / "in/late").rename(folder / "late"))
    rows = scan_with(runner, [folder / "in"], Model.load(), thumbnails=True)
    return [replace(row, **_guess(row.path)) for row in rows]


def _guess(path):
    """The page takes the scans in the order of `GUESSES`, as the least sure come first."""
    name = path.rpartition("/in/")[2]
    label, status = GUESSES[name]
    guess = {"label": label, "closest": label, "status": status, "header_label": None}
    return guess | {"guess": None, "confidence": 0.5 + list(GUESSES).index(name) / 100}


@contextmanager
def reviewing(folder, rows=()):
    """Yield the running command, with the page's address as `address`."""
    with open_results(folder / "results", "create") as catalogue:
        catalogue.add(rows)
        publish(catalogue)
    with running(folder, "review", "results") as service:
        service.address = re.search(r"http://\S+", service.log)[0]
        yield service


def decisions(folder):
    """Give each decided scan's chosen class and quality, by the end of its path."""
    with open_results(folder / "results") as catalogue:
        return {
            row.path.rpartition("/in/")[2]: (row.label if row.reviewed else None, row.good)
            for row in catalogue.rows()
            if row.choices
        }
