"""The paper's figure 3."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image


def components(runs, path):
    """Draw each run's slices on its first three principal components, a pair at a time."""
    figure = Figure((8, 5.6), layout="constrained")
    for column, (title, scans) in zip(figure.subplots(2, 2).T, runs.items(), strict=True):
        column[0].set_title(title)
        for label in sorted({name for name, _ in scans}):
            points = np.concatenate([each for name, each in scans if name == label])
            for other, axes in enumerate(column, start=1):
                axes.plot(points[:, 0], points[:, other], ".", markersize=4, label=label)
                axes.set(xlabel="PC 1", ylabel=f"PC {other + 1}", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right", markerscale=3)
    figure.savefig(path, dpi=90)
    with Image.open(path) as picture:
        few_colours = picture.convert("RGB").quantize(32, Image.Quantize.FASTOCTREE)
    few_colours.save(path, optimize=True)
