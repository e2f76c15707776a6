"""Train the network that measures motion: `python -m benchmarks.screening.fit.motion ../shared`.

It learns from real slices, with motion simulated in k-space. It sees no real motion, and no study
that has enough volumes to set a limit or to be measured on.
"""

import argparse
import io
from collections import Counter
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import fft, ndimage
from torch import nn

from benchmarks.screening import cohorts
from scansift.screening.qc_scan import STRUCTURAL
from scansift.screening.quality import BRIGHTEST, NETWORK

FAINT_MOTION = 0.005
LARGEST_STUDY = 6
PATCH_PX, BATCH = 112, 64
WIDTHS = (16, 32, 48, 64)


class Network(nn.Module):
    """Estimates the log size of the artefact everywhere, and averages it where it shows best."""

    def __init__(self):
        super().__init__()
        layers = [nn.Conv2d(1, WIDTHS[0], 5, 2, 2), nn.BatchNorm2d(WIDTHS[0]), nn.ReLU()]
        for before, width in pairwise(WIDTHS):
            for inputs, stride in ((before, 2), (width, 1)):
                convolution = nn.Conv2d(inputs, width, 3, stride, 1, bias=False)
                layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        self.layers = nn.Sequential(*layers, nn.Conv2d(WIDTHS[-1], 2, 1))

    def forward(self, slices):
        sizes, weights = self.layers(slices[:, None] - 1).float().flatten(2).unbind(1)
        return (sizes * weights.softmax(1)).sum(1) - 3.5


def real_slices(shared):
    """Return slices of clinical pictures, and of the volumes of small studies."""
    pictures = cohorts.read_rows(shared / "pictures")
    chosen = [row for row in pictures if row["label"] in STRUCTURAL]
    chosen += [row for row in pictures if row["label"] == "non-head"][::4]
    slices = [np.asarray(Image.open(row["path"]), np.float32) for row in chosen]
    rows = cohorts.read_rows(shared / "corpus")
    rows += [row for row in cohorts.read_rows(shared / "fresh") if row["use"] == "train"]
    rows = [row for row in rows if row["label"] in STRUCTURAL]
    scans = [(row["study"], cohorts.load(row["path"])) for row in rows]
    volumes = Counter(study for study, scan in scans if min(scan.values.shape) > 1)
    for study, scan in scans:
        if volumes[study] <= LARGEST_STUDY and scan.values.ndim == 3:
            stack = np.moveaxis(scan.values, scan.axis, 0)
            shares = np.linspace(0.2, 0.85, min(len(stack), 24))
            slices += [stack[int(share * len(stack))].copy() for share in shares]
    return [each for each in slices if min(each.shape) >= 64 and np.quantile(each, 0.9)]


def tissue_level(image):
    return np.median(image[image >= 0.15 * np.quantile(image, 0.995)]) + 1e-3


def posed(image, degrees, shift_px):
    picture = Image.fromarray(np.asarray(image, np.float32))
    return np.asarray(picture.rotate(degrees, Image.Resampling.BICUBIC, translate=tuple(shift_px)))


def acquired(image, rng):
    """Take runs of k-space's rows in other poses: in order, from the centre, or in echo trains."""
    lines = fft.fftfreq(len(image))
    orders = (lines + 0.5, 2 * np.abs(lines), (lines + 0.5) * rng.integers(3, 24) % 1)
    times = [*orders, rng.random(len(lines))][rng.choice(4, p=(0.5, 0.1, 0.3, 0.1))]
    runs = np.searchsorted(np.sort(rng.random(int(np.exp(rng.uniform(0.5, 4))))), times)
    poses = rng.integers(0, rng.integers(2, 7), runs.max() + 1)[runs]
    poses[np.abs(lines) < rng.choice([0, rng.uniform(0, 0.06)])] = poses[0]
    k_space, reach = fft.fft2(image), np.exp(rng.uniform(np.log(0.4), np.log(5)))
    turn = rng.choice([0, 1, 1, 1.5])
    for pose in np.unique(poses[poses != poses[0]]):
        moved = fft.fft2(posed(image, rng.normal(0, reach * turn), (0, 0)) if turn else image)
        down, across = rng.normal(0, reach, 2)
        phases = lines[:, None] * down + fft.fftfreq(image.shape[1]) * across
        k_space[poses == pose] = (moved * np.exp(-2j * np.pi * phases))[poses == pose]
    return k_space


def reconstructed(k_space, rng):
    """Make an image as scanners do: with noise, and perhaps with ringing or a soft filter."""
    sigma = np.exp(rng.uniform(np.log(0.005), np.log(0.2))) * np.sqrt(k_space.size)
    k_space = k_space + sigma * (rng.standard_normal((*k_space.shape, 2)) @ [1, 1j])
    for axis, side in enumerate(k_space.shape):
        cycles = np.expand_dims(np.abs(fft.fftfreq(side)), 1 - axis)
        if rng.random() < 0.25:
            k_space = k_space * (cycles < rng.uniform(0.25, 0.5))
    if rng.random() < 0.15:  # Partial Fourier
        k_space = k_space * (fft.fftfreq(len(k_space)) < rng.uniform(0.15, 0.4))[:, None]
    if rng.random() < 0.25:
        k_space = ndimage.fourier_gaussian(k_space, rng.uniform(0.3, 1.6))
    return np.abs(fft.ifft2(k_space)).astype(np.float32)


def processed(image, mask, rng):
    """Treat an image as viewers and pipelines do: filter, mask, resample or compress it."""
    if rng.random() < 0.3:
        local = ndimage.gaussian_filter(image, rng.choice([1, 2, 5, 12]))
        image = np.maximum(image + rng.uniform(0.2, 1) * (image - local), 0)
    if rng.random() < 0.3:
        image = image * mask
    if rng.random() < 0.25:
        image = posed(image, rng.uniform(-20, 20), (0, 0))
    if rng.random() < 0.25:
        size = [
            round(side * factor)
            for side, factor in zip(image.T.shape, 2 * [rng.uniform(0.7, 1.25)], strict=True)
        ]
        image = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
    if rng.random() < 0.1:
        file = io.BytesIO()
        Image.fromarray((image * 85).clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
        image = np.asarray(Image.open(file)) / 85
    return image.clip(0) ** rng.uniform(0.75, 1.3)


def example(image, seed):
    """Return a patch in 8 bits, and its artefact's log size as a share of the tissue's level."""
    rng = np.random.default_rng(seed)
    image = np.rot90(np.pad(image / tissue_level(image), rng.integers(2, 24)), rng.integers(4))
    mask = ndimage.uniform_filter(image, 9) > 0.3
    has_moved = rng.random() < 0.55
    k_space = acquired(image, rng) if has_moved else fft.fft2(image)
    error = np.abs(fft.ifft2(k_space)) - image
    size = np.abs(error - ndimage.uniform_filter(error, 11))[mask].mean() if mask.any() else 0
    image = processed(reconstructed(k_space, rng), mask, rng)
    image = np.pad(image / tissue_level(image), [(0, max(PATCH_PX - s, 0)) for s in image.shape])
    top, left = (round(rng.beta(2, 2) * (side - PATCH_PX)) for side in image.shape)
    patch = image[top : top + PATCH_PX, left : left + PATCH_PX].clip(0, BRIGHTEST)
    return (patch * (255 / BRIGHTEST) + 0.5).astype(np.uint8), np.log(size + FAINT_MOTION)


def examples(shared, count, file):
    """Simulate the patches once, and keep them."""
    if not file.exists():
        slices = real_slices(shared)
        with Pool() as pool:
            work = ((slices[seed % len(slices)], seed) for seed in range(count))
            patches, sizes = zip(*pool.starmap(example, work, chunksize=256), strict=True)
        np.savez(file, patches=patches, sizes=np.float32(sizes))
    with np.load(file) as stored:
        return torch.from_numpy(stored["patches"]), torch.from_numpy(stored["sizes"])


def train(patches, sizes, steps, checkpoint):
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=steps, pct_start=0.1
    )
    parts = {"network": network, "optimiser": optimiser, "schedule": schedule}
    for name, state in (torch.load(checkpoint) if checkpoint.exists() else {}).items():
        parts[name].load_state_dict(state)
    for step in range(schedule.last_epoch + 1, steps + 1):
        chosen = torch.randint(len(patches), (BATCH,))
        gains = (0.15 * torch.randn(BATCH, 1, 1)).exp() * BRIGHTEST / 255
        batch = (patches[chosen] * gains).clip(max=BRIGHTEST).rot90(step % 4, (1, 2))
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            estimates = network(batch.flip(2) if step % 8 < 4 else batch)
        loss = nn.functional.huber_loss(estimates, sizes[chosen], delta=0.5)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
            print(f"Step {step}: loss {loss:.3f}", flush=True)
    return network.eval()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds pictures/ and corpus/")
    parser.add_argument("--work", type=Path, default=Path("build/motion"), help="for checkpoints")
    parser.add_argument("--examples", type=int, default=120_000)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("-o", "--out", type=Path, default=NETWORK)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    patches, sizes = examples(options.shared, options.examples, options.work / "examples.npz")
    network = train(patches, sizes, options.steps, options.work / "checkpoint.pt")
    torch.onnx.export(
        network,
        torch.zeros(2, PATCH_PX, PATCH_PX),
        options.out,
        input_names=["slices"],
        output_names=["motion"],
        dynamic_axes={"slices": {0: "n", 1: "rows", 2: "columns"}, "motion": {0: "n"}},
        dynamo=False,  # The newer exporter writes source paths into the file.
    )


if __name__ == "__main__":
    main()
