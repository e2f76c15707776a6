"""Screen by the methods of Belton et al. 2021, which need the `train` extra."""

from collections.abc import Sequence

import numpy as np

from scansift.papers.detector import Detector, Slices
from scansift.prep.intensity import Window, coarsen
from scansift.prep.orient import View, sharpest_plane
from scansift.records import Volume
from scansift.screening.grids import resized
from scansift.screening.recipe import ScreenRecipe


def read_slices(volume: Volume, recipe: ScreenRecipe) -> Slices:
    """Return uncropped 8-bit slices, as the paper's data set stores them."""
    view = View.of(volume, sharpest_plane(volume))
    total = view.shape[0]
    count = min(recipe.slices or total, total)
    slices = view.read([int((rank + 0.5) * total / count) for rank in range(count)])
    scaled = resized(Window.of(coarsen(slices)).scale(slices).clip(0, 1), *[recipe.size_px] * 2)
    return (scaled * 255).round().astype(np.uint8)


def fit_baseline(references: Sequence[Slices], recipe: ScreenRecipe) -> Detector:
    """Fit the recipe's method to the slices of the references."""
    if recipe.method == "isolation-forest":
        from scansift.papers.forest import fit_forest

        return fit_forest(references, contamination=recipe.false_alarm_rate, seed=recipe.seed)
    from scansift.papers.siamese import fit_siamese

    return fit_siamese(
        references,
        backbone=recipe.backbone,
        pretrained=recipe.pretrained,
        epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        weight_decay=recipe.weight_decay,
        seed=recipe.seed,
    )
