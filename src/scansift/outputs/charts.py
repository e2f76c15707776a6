"""Lay out the report's map. The page only draws it."""

from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from scansift.catalogue.rendering import Centre
from scansift.records import Floats

LANDMARKS = 400
"""How many scans shape the map. The rest are placed among them, so the cost grows linearly."""

_NEIGHBOURS = 12
_STEPS = 250


def lay_out(centres: Iterable[Centre]) -> tuple[list[int], Floats]:
    """Return the numbers of the commonest network's vectors, and `flatten` of those."""
    numbers: defaultdict[tuple[object, int], list[int]] = defaultdict(list)
    values: defaultdict[tuple[object, int], array[float]] = defaultdict(lambda: array("f"))
    for number, vector, network in centres:
        numbers[network, len(vector)].append(number)
        values[network, len(vector)].frombytes(vector.astype(np.float32).tobytes())
    if not numbers:
        return [], np.empty((0, 2))
    usual = max(numbers, key=lambda each: len(numbers[each]))
    return numbers[usual], flatten(np.frombuffer(values[usual], np.float32).reshape(-1, usual[1]))


def flatten(vectors: Floats) -> Floats:
    """Lay vectors out in a plane so that neighbours stay neighbours.

    Args:
        vectors: Shape (scans, dimensions).

    Returns:
        Shape (scans, 2), from 0 to 1.
    """
    centred = (vectors - vectors.mean(axis=0)).astype(np.float32, copy=False)
    chosen = _landmarks(centred)
    anchors = _tsne(centred[chosen])
    parts = np.array_split(centred, 1 + len(centred) // 256)  # to bound the memory
    weights = (_affinities(_squared_distances(part, centred[chosen]), 5) for part in parts)
    points = np.concatenate([each @ anchors for each in weights])
    points[chosen] = anchors
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(0.5 + points / np.maximum(np.ptp(points, axis=0), 1e-6))


def _landmarks(vectors: Floats) -> list[int]:
    """Take half evenly, and half as far as can be from the rest, so that no rare kind is missed."""
    if len(vectors) <= LANDMARKS:
        return list(range(len(vectors)))
    chosen = [0]
    lengths = np.einsum("ij,ij->i", vectors, vectors)
    gaps = np.full(len(vectors), np.inf)
    for number in range(1, LANDMARKS):
        last = chosen[-1]
        gaps = np.minimum(gaps, lengths + lengths[last] - 2 * (vectors @ vectors[last]))
        chosen.append(number * len(vectors) // LANDMARKS if number % 2 else int(gaps.argmax()))
    return sorted(set(chosen))


def _tsne(vectors: Floats) -> Floats:
    """Exact t-SNE (van der Maaten and Hinton, 2008), with a width set by the nearest few.

    Two principal components heap a dozen classes on each other, so they are only the start.
    """
    count = len(vectors)
    points = vectors @ np.linalg.svd(vectors)[2][:2].T
    if count <= _NEIGHBOURS:
        return np.asarray(points)
    squares = _squared_distances(vectors, vectors)
    np.fill_diagonal(squares, np.inf)
    wanted = _affinities(squares, _NEIGHBOURS)
    wanted = (wanted + wanted.T) / (2 * count)
    points /= 100 * points.std() + 1e-9
    velocity = np.zeros_like(points)
    for step in range(_STEPS):
        kernel = 1 / (1 + _squared_distances(points, points))
        exaggeration = 4 if step < _STEPS / 4 else 1
        pull = (exaggeration * wanted - kernel / (kernel.sum() - count)) * kernel
        velocity = 0.8 * velocity + count / 4 * (pull @ points - pull.sum(axis=1)[:, None] * points)
        points += velocity
    return np.asarray(points)


def _affinities(squares: Floats, neighbours: int) -> Floats:
    """Turn each row of squared distances into weights that fall away past that many neighbours."""
    beyond = squares - squares.min(axis=1, keepdims=True)
    rank = min(neighbours, squares.shape[1]) - 1
    weights = np.exp(-np.minimum(3 * beyond / (np.partition(beyond, rank)[:, [rank]] + 1e-9), 30))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _squared_distances(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.maximum((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T, 0))
