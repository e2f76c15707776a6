"""Signatures, faces and stripped brains."""

import numpy as np
import pytest

from benchmarks.heads import changes, faces
from benchmarks.screening import cohorts, faults
from scansift.screening.anatomy import Anatomy
from scansift.screening.features import PlacedScan
from scansift.screening.matching import LISTED, Match, likeliest, match
from scansift.screening.signature import Signature
from tests.screening.phantoms import defaced, person, stripped


def anatomy(scan):
    return Anatomy.of(PlacedScan.of(scan.volume).head)


def signature(scan):
    return Signature.unpack(anatomy(scan).signature)


def changed(change, scan):
    return change(scan, np.random.default_rng(0))


@pytest.mark.parametrize("change", changes.TUNED_ON, ids=lambda each: each.__name__)
def test_an_altered_copy_is_the_same_head(change):
    assert match(signature(person(1)), signature(changed(change, person(1)))) is Match.SAME


def test_a_mirror_image_and_a_stranger_are_told_from_it():
    first = signature(person(1))

    assert match(first, signature(changed(changes.mirrored, person(1)))) is Match.MIRRORED
    assert match(first, signature(person(2))) is Match.DIFFERENT


def test_symmetric_heads_are_nobodys():
    """Phantoms and averages of many people are so, and fit each other well."""
    values = person(1).values
    average = person(1).holding(values + values[::-1])

    assert match(signature(average), signature(changed(faults.noise, average))) is Match.UNCLEAR


def test_only_earlier_scans_are_listed_with_the_likeliest_first():
    descriptors = np.random.default_rng(0).standard_normal((40, 2, 300)).astype("f4")
    descriptors[30] = descriptors[4] * [[-1], [1]]  # mirrored, in the opposite contrast
    numbers = np.arange(1, 41)
    batches = [(numbers[:25], descriptors[:25]), (numbers[25:], descriptors[25:])]

    listed = likeliest(descriptors, numbers, batches)

    assert (listed[0], listed[1], listed[30][0], len(listed[30])) == ([], [1], 5, LISTED)
    assert all(other < number for number, own in enumerate(listed, 1) for other in own)


@pytest.mark.parametrize(
    ("scan", "face", "is_stripped"),
    [(person, True, False), (defaced, False, False), (stripped, False, True)],
)
def test_faces_and_stripped_brains(scan, face, is_stripped):
    found = anatomy(scan(3))

    assert (found.face, found.stripped) == (face, is_stripped)


def test_a_slab_is_never_called_faceless():
    assert anatomy(person(3).holding(person(3).values[..., 12:18])).face is None


@pytest.mark.parametrize("change", faces.KEEP_THE_FACE, ids=lambda each: each.__name__)
def test_a_real_face_is_never_called_faceless(shared, change):
    scan = cohorts.load(shared / "corpus/scans/0200.nii.gz")

    assert faces.verdicts(changed(change, scan))[0] is not False


def test_real_repeats_and_other_contrasts_are_one_head_and_strangers_are_not(shared):
    def real(name):
        return signature(cohorts.load(shared / f"corpus/scans/{name}.nii.gz"))

    assert match(real("0401"), real("0520")) is Match.SAME
    assert match(real("0078"), real("0555")) is Match.SAME
    assert match(real("0401"), real("0111")) is Match.DIFFERENT
