"""A head is placed in the template's frame, however it lies and whatever its contrast."""

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.screening.faults import Voxels
from scansift.screening import template
from scansift.screening.images import QcImages
from scansift.screening.placement import FAIR_FIT, TURNS, place
from tests.screening.phantoms import T1W, T2W, head, qc_scan

STRIPPED = (*T1W[:4], 0, 0, 0, 0, 0)


def placed(scan):
    return place(QcImages.of(scan.volume).grid)


def centre_mm(scan):
    return placed(scan).in_scan(template.CENTRE_MM[:, None])[:, 0]


@pytest.mark.parametrize("contrast", [T2W, STRIPPED])
def test_one_head_has_one_place_in_any_contrast(contrast):
    assert centre_mm(head(1, contrast=contrast)) == pytest.approx(centre_mm(head(1)), abs=4)


def test_the_place_follows_the_head():
    scan = head(1)
    moved = scan.holding(np.pad(scan.values, ((20, 0), (0, 30), (3, 0)), mode="edge"))

    expected = centre_mm(scan) + np.multiply((20, 0, 3), scan.spacing_mm)
    assert centre_mm(moved) == pytest.approx(expected, abs=3)


def test_a_tilted_head_is_upright_and_its_tilt_is_found():
    scan = head(1)
    tilted = placed(scan.holding(ndimage.rotate(scan.values, 15, reshape=False, order=1)))

    across = tilted.transform[0, :2]
    assert tilted.turn == 0
    assert abs(np.degrees(np.arctan2(across[1], across[0]))) == pytest.approx(15, abs=4)


@pytest.mark.parametrize("turn", TURNS[[1, 2, 3, 4, 9, 14, 19, 22]].astype(int))
def test_any_turn_is_found(turn):
    values = head(1, (52, 64, 42)).values
    # Axis n of the turned scan is the template's axis that column n of the turn points to.
    order = np.abs(turn).argmax(axis=0)
    turned = np.flip(values.transpose(order), np.flatnonzero(turn.sum(axis=0) < 0).tolist())

    assert TURNS[placed(Voxels(turned, (4, 4, 4))).turn].tolist() == turn.tolist()


def test_what_is_no_head_fits_badly_and_has_no_coverage():
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).random((64, 64, 40)), 3)
    scan = Voxels((blobs > 0.5).astype("f4"), (3, 3, 4))

    assert placed(scan).misfit > FAIR_FIT
    assert "coverage" not in qc_scan(scan).features.numbers
