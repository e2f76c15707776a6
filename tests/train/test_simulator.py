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


def test_a_seed_fixes_the_batch_and_its_augmentation(heads):
    settings = Recipe.load().training
    first, again, other = (augment(batch(heads, n, count=200), settings).images for n in (1, 1, 2))

    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert 0 <= first[:, 0].min() < first.abs().max() <= 1


def test_only_the_classes_asked_for_are_simulated(heads):
    assert set(batch(heads, 0, ["CT", "my tracer", "T2w"], 40).targets.tolist()) == {NO_CLASS, 0, 2}


def protocols(label):
    rng = Rng(0)
    return [make(rng) for make in MAKERS[label] for _ in range(200)]


BRIGHTER_THAN = {
    "T1w": [(T.WHITE, T.CORTEX), (T.WHITE, T.VEIN), (T.CLOT, T.CORTEX)],
    "T1w-post": [(T.PLEXUS, T.CORTEX)],
    "T2w": [(T.VENTRICLE, T.CORTEX)],
    "FLAIR": [(T.LESION, T.WHITE), (T.WHITE, T.VENTRICLE)],
    "PD": [(T.CORTEX, T.WHITE)],
    "MRA": [(T.ARTERY, T.FAT)],
    "SWI": [(T.WHITE, T.SMALL_VEIN), (T.WHITE, T.BLEED)],
    "DWI": [(T.INFARCT, T.WHITE)],
    "ADC": [(T.WHITE, T.INFARCT)],
    "CT": [(T.BONE, T.CORTEX)],
    "FDG-PET": [(T.CORTEX, T.WHITE)],
}


@pytest.mark.parametrize("label", BRIGHTER_THAN)
def test_contrasts_are_as_in_life(label):
    signals = np.array([each.first for each in protocols(label)])
    for brighter, darker in BRIGHTER_THAN[label]:
        assert np.mean(signals[:, brighter] > signals[:, darker]) > 0.9, (brighter, darker)


@pytest.mark.parametrize("label", CORE)
def test_skull_stripping_gives_no_class_away(label):
    assert 0.03 < np.mean([each.stripped for each in protocols(label)]) < 0.6


def test_a_scan_is_no_tissue_map(tmp_path):
    write_nifti(tmp_path / "scan.nii")

    with pytest.raises(ScansiftError, match="no tissue map"):
        TissueMaps.load(tmp_path, torch.device("cpu"))
