"""Measure the smooth field by which a coil brightens some parts of a scan and dims others."""

from itertools import combinations_with_replacement

import numpy as np

from scansift.records import Floats

MOST_POINTS = 2500
ROUNDS = 3


def nonuniformity(positions_mm: Floats, gains: Floats) -> float:
    """Fit a quadratic to log gains at some positions (3, n), and return its standard deviation.

    Each round gives less weight to what the last left unexplained, such as lesions and fluid.
    """
    step = -(-len(gains) // MOST_POINTS)
    logs, places = np.log(gains[::step].clip(0.05, 5)), positions_mm[:, ::step].astype(float)
    places = (places - places.mean(axis=1, keepdims=True)) / 60
    products = (a * b for a, b in combinations_with_replacement(places, 2))
    design = np.array([np.ones(len(logs)), *places, *products])
    weights, ridge = np.ones(len(logs)), 1e-4 * np.eye(len(design))
    for _ in range(ROUNDS):
        weighted = design * weights / len(logs)
        field = np.linalg.solve(weighted @ design.T + ridge, weighted @ logs) @ design
        residuals = logs - field
        weights = 1 / (1 + np.square(residuals / (1.5 * np.abs(residuals).mean() + 1e-3)))
    return float(field.std()) + 1e-4
