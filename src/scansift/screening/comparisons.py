"""Compare scans with references by a vector. Each takes (scans, ...) and (references, ...)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scansift.records import Floats

# Added to the references' variance in every direction, as a share of their total variance.
RIDGE = 0.1
NEIGHBOURS = 3
# Nobody sees a smaller difference than this between log intensities.
UNSEEN = 0.04
# A region must be this bright in most references before a scan can be said to lack it.
FAINT = 0.4


def precision_times(offsets: Floats, references: Floats) -> Floats:
    """Multiply offsets by the inverse of the references' shrunk covariance (Woodbury's identity).

    What remains of an offset is the part that the references' own differences, such as those
    between sites, do not explain.
    """
    variance = references.var(axis=0, dtype=float)
    # Raised, so that a feature that never varies cannot dominate.
    scale = np.sqrt(variance + 0.1 * np.median(variance) + 0.01 * variance.mean() + 1e-12)
    known, offsets = (references - references.mean(axis=0)) / scale, offsets / scale
    count, features = known.shape
    gram = known @ known.T + RIDGE * features * np.eye(count)
    explained = np.linalg.solve(gram, known @ offsets.T).T @ known
    weighted: Floats = (offsets - explained) / scale / features
    return weighted


def log_mahalanobis(vectors: Floats, references: Floats) -> Floats:
    """Return the log Mahalanobis distance from the references."""
    offsets = vectors - references.mean(axis=0)
    squared: Floats = (offsets * precision_times(offsets, references)).sum(axis=1)
    return np.log(np.maximum(squared, 1e-6)) / 2


def log_distance(vectors: Floats, references: Floats) -> Floats:
    """Return the log of each vector's mean difference from the most similar references."""
    differences = np.abs(vectors[:, None] - references).mean(axis=2)
    logs: Floats = np.log(np.sort(differences)[:, :NEIGHBOURS].mean(axis=1) + UNSEEN)
    return logs


def mismatch(maps: Floats, references: Floats) -> Floats:
    """Return the log of what the most similar references leave unexplained of each map."""
    own, known = (each.reshape(len(each), -1) for each in (maps, references))
    own, known = (each - each.mean(axis=1, keepdims=True) for each in (own, known))
    lengths = np.outer(np.linalg.norm(own, axis=1), np.linalg.norm(known, axis=1)) + 1e-6
    logs: Floats = np.log(1.02 - np.sort(own @ known.T / lengths)[:, -NEIGHBOURS:].mean(axis=1))
    return logs


def better_turned(maps: Floats, references: Floats) -> Floats:
    """Return how much better each map matches with its slices turned over, or in reverse."""
    turned = [mismatch(np.flip(maps, axes), references) for axes in (2, (2, 3), 1, (1, 2))]
    gains: Floats = mismatch(maps, references) - np.min(turned, axis=0)
    return np.maximum(gains, 0)


def shortfalls(maps: Floats, references: Floats) -> Floats:
    """Return the log factor by which each voxel is darker than the references are anywhere near."""
    padded = np.pad(np.quantile(references, 0.2, axis=0), ((0, 0), (1, 1), (1, 1)), mode="edge")
    least = sliding_window_view(padded, (3, 3), axis=(1, 2)).min(axis=(3, 4))
    logs: Floats = np.log((least + 0.03) / (maps + 0.03)) * np.minimum(least / FAINT, 1) ** 2
    return logs


def missing_signal(maps: Floats, references: Floats) -> Floats:
    """Return each map's largest shortfall."""
    largest: Floats = shortfalls(maps, references).max(axis=(1, 2, 3))
    return largest
