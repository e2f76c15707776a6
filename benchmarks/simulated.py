"""Draw simulated slices of a label (left) beside real ones (right), as the network sees them.

python -m benchmarks.simulated TISSUE_MAPS LABEL SHEET.png [REAL_SCAN ...]
"""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from scansift.io.formats.nifti import open_nifti
from scansift.io.formats.pictures import open_picture
from scansift.prep.prepare import prepare
from scansift.recipe import Recipe
from scansift.train.simulate.simulator import Simulator
from scansift.train.simulate.tissue_maps import TissueMaps

if __name__ == "__main__":
    maps, label, sheet, *scans = sys.argv[1:]
    slicing = Recipe.load().slices
    simulator = Simulator(TissueMaps.load(Path(maps), torch.device("cpu")), [label], 500, seed=0)
    simulated = simulator.batch(24, slicing.size_px).prepared()[:, 0].numpy()
    real = np.zeros_like(simulated)
    for index, path in enumerate(scans[: len(real)]):
        images = prepare((open_nifti if ".nii" in path else open_picture)(path), slicing).images
        real[index] = images[len(images) // 2, 0]
    rows = [[*simulated[at : at + 4], *real[at : at + 4]] for at in range(0, len(real), 4)]
    Image.fromarray(np.block(rows)).save(sheet)
