import numpy as np
import pytest
import torch

from scansift import ScansiftError
from scansift.classes import CORE
from scansift.recipe import Recipe
from scansift.train.augment import augment
from scansift.train.batch import NO_CLASS
from scansift.train.simulate.protocol import Rng
from scansift.train.simulate.simulator import MAKERS, Simulator
from scansift.train.simulate.tissue_maps import TissueMaps
from scansift.train.simulate.tissues import T
from tests.builders import write_nifti

LABELS = [*MAKERS, "non-head"]


@pytest.fixture(scope="module")
def heads(tissue_maps):
    return TissueMaps.load(tissue_maps, torch.device("cpu"))


def batch(heads, seed, labels=LABELS, count=1000):
    torch.manual_seed(seed)
    return Simulator(heads, labels, 1500, seed, unlabelled=1).batch(count, 32)


def test_every_class_is_simulated_within_range(heads):
    made = batch(heads, 0)

    assert set(made.targets.tolist()) == {NO_CLASS, *range(len(LABELS))}
    assert made.images[:, 0].min() >= 0
    assert made.images.abs().max() <= 1
    assert not made.images[made.context[:, 1] == 0, 1].any()


def test_a_seed_fixes_the_batch(heads):
    assert torch.equal(batch(heads, 1, count=8).images, batch(heads, 1, count=8).images)
    assert not torch.equal(batch(heads, 1, count=8).images, batch(heads, 2, count=8).images)


def test_only_the_classes_asked_for_are_simulated(heads):
    assert set(batch(heads, 0, ["CT", "my tracer", "T2w"], 40).targets.tolist()) == {NO_CLASS, 0, 2}


def test_augmentation_is_seeded_and_within_range(heads):
    first, again = (augment(batch(heads, 3, count=200), Recipe.load().training) for _ in range(2))

    assert torch.equal(first.images, again.images)
    assert first.images[:, 0].min() >= 0
    assert first.images.abs().max() <= 1


def protocols(label):
    rng = Rng(0)
    return [make(rng) for make in MAKERS[label] for _ in range(200)]


@pytest.mark.parametrize(
    ("label", "brighter", "darker"),
    [
        ("T1w", T.WHITE, T.CORTEX),
        ("T1w", T.WHITE, T.VEIN),
        ("T1w-post", T.PLEXUS, T.CORTEX),
        ("T2w", T.VENTRICLE, T.CORTEX),
        ("FLAIR", T.LESION, T.WHITE),
        ("FLAIR", T.WHITE, T.VENTRICLE),
        ("PD", T.CORTEX, T.WHITE),
        ("MRA", T.ARTERY, T.FAT),
        ("SWI", T.WHITE, T.SMALL_VEIN),
        ("SWI", T.WHITE, T.BLEED),
        ("DWI", T.INFARCT, T.WHITE),
        ("ADC", T.WHITE, T.INFARCT),
        ("CT", T.BONE, T.CORTEX),
        ("FDG-PET", T.CORTEX, T.WHITE),
    ],
)
def test_contrasts_are_as_in_life(label, brighter, darker):
    assert np.mean([each.first[brighter] > each.first[darker] for each in protocols(label)]) > 0.9


@pytest.mark.parametrize("label", CORE)
def test_skull_stripping_gives_no_class_away(label):
    assert 0.03 < np.mean([each.stripped for each in protocols(label)]) < 0.6


def test_a_scan_is_no_tissue_map(tmp_path):
    write_nifti(tmp_path / "scan.nii")

    with pytest.raises(ScansiftError, match="no tissue map"):
        TissueMaps.load(tmp_path, torch.device("cpu"))
