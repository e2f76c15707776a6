"""The corpus as the paper would have used it: its nine classes, and three kinds of outlier."""

import csv
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_gradient_magnitude

from scansift.papers.experiments import PAPERS_RARE

CLASSES = ("T1w", "T2w", "CT", "FDG-PET", *PAPERS_RARE)
OUTLIERS = ("mask", "probmap", "edge-filtered")


def write_table(corpus, table):
    with (corpus / "labels.csv").open() as source, table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "subject", "study"])
        for row in csv.DictReader(source):
            outlier = row["what"].partition(" ")[2] in OUTLIERS
            if outlier or (row["expect"] == "label" and row["label"] in CLASSES):
                # That study's person ids are lost, so it stays whole.
                person = "Cheng" if row["study"] == "Cheng" else row["subject"]
                path = (corpus / row["path"]).resolve()
                writer.writerow(
                    [path, "unknown" if outlier else row["label"], person, row["study"]]
                )
    return table


def edge_map(example):
    """Make a filtered image, of which the corpus has only one."""
    images = example.sample.in_use.copy()
    edges = gaussian_gradient_magnitude(images[:, 0].astype(np.float32), 0.7, axes=(1, 2))
    images[:, 0] = (edges / np.percentile(edges, 99.5)).clip(0, 1) * 255
    return replace(example, sample=replace(example.sample, in_use=images))
