"""Local faults for an acceptance test, written without sight of the checks.

Each takes an RAS scan of at least 8 slices and draws its own strength. The first eight are variants
of the families that screening is specified to find, and the last four belong to none of them.
"""

import numpy as np
from scipy import ndimage

from benchmarks.screening.faults import Voxels, rician
from benchmarks.screening.physical import Stack, projected, sign, unit


def run_of_slices(stack, rng, least_mm, most_mm, fewest):
    """Neighbouring slices full of anatomy: as many as span a drawn length, `fewest` or more."""
    count = max(fewest, round(rng.uniform(least_mm, most_mm) / stack.spacing[0]))
    return stack.some_slices(rng, count, count)


def moved(stack, index, matrix, shift_mm=(0, 0)):
    """One slice under `matrix`, which acts in mm about the anatomy's centre, then shifted."""
    mm, centre = stack.spacing[1:], stack.centre[1:]
    inverse = np.linalg.inv(matrix)
    offset = (centre - inverse @ (centre + shift_mm)) / mm
    order = int(len(stack.values) <= 64)  # The nearest voxel keeps long stacks quick.
    in_voxels = inverse * mm / mm[:, None]
    return ndimage.affine_transform(stack.values[index], in_voxels, offset, order=order)


def hair_grips(scan: Voxels, rng) -> Voxels:
    """Three or four grips round the back: ringed voids, each reaching 16 to 23% of the width."""
    stack = Stack(scan)
    radius = rng.uniform(0.16, 0.23) * stack.width
    angles = rng.uniform(-0.5, 0.5) + np.linspace(-0.9, 0.9, rng.integers(3, 5))
    for angle in angles:
        direction = np.sin(angle) * stack.right - np.cos(angle) * stack.front
        place = stack.edge(direction + rng.uniform(0, 0.3) * stack.up)
        grid = stack.grid(place)
        near = [np.flatnonzero(np.abs(axis) < 1.8 * radius) for axis in grid]
        box = tuple(slice(at[0], at[-1] + 1) if len(at) else slice(0) for at in near)
        offsets = np.ix_(*[axis.ravel()[part] for axis, part in zip(grid, box, strict=True)])
        distance = np.sqrt(sum(axis**2 for axis in offsets)) / np.float32(radius)
        left = np.clip((distance - 0.95) / 0.1, 0, 1)
        fringes = np.clip((1.8 - distance) / 0.7, 0, 1) * np.cos(22 * (distance - 1.08))
        stack.values[box] *= left * (1 + 0.9 * fringes)
    return stack.done()


def water_suppressed(scan: Voxels, rng) -> Voxels:
    """Fat saturation hits water in a curved 22 to 38% of the anatomy, fading it to 4 to 14%."""
    stack = Stack(scan)
    angle = rng.uniform(0, 2 * np.pi)
    direction = unit(stack.across(angle) + np.array([rng.uniform(-0.7, 0.7), 0, 0]))
    bend = rng.uniform(0.6, 1.4) * sign(rng) / stack.width

    def field(offsets):
        aside = projected(offsets[1:], stack.across(angle + np.pi / 2)[1:])
        within = projected(offsets[1:], direction[1:]) + float(bend) * aside**2
        return within + offsets[0] * float(direction[0])

    limit = np.quantile(field((stack.points - stack.centre).T), 1 - rng.uniform(0.22, 0.38))
    depth = field(stack.grid(stack.centre))
    depth -= limit
    depth /= np.float32(0.06 * stack.width)
    np.clip(depth, 0, 1, out=depth)
    depth *= rng.uniform(0.04, 0.14) - 1
    depth += 1
    stack.values *= depth
    return stack.done()


def slab_wrap(scan: Voxels, rng) -> Voxels:
    """Wrap across the slices: one end's 30 to 42% of them show the other end at 75 to 100%."""
    stack = Stack(scan)
    filled = np.flatnonzero(stack.areas >= 0.25 * stack.areas.max())
    slab = stack.values[filled[0] : filled[-1] + 1]
    areas = stack.areas[filled[0] : filled[-1] + 1]
    count = max(1, round(rng.uniform(0.3, 0.42) * len(slab)))
    if areas[:count].sum() < areas[-count:].sum():
        slab = slab[::-1]  # The fuller end is the one that goes on beyond the slab.
    # An oblique slab brings its alias in off centre.
    shift_mm = rng.uniform(0.12, 0.2) * stack.width * stack.across(rng.uniform(0, 2 * np.pi))
    shift = np.round(shift_mm / stack.spacing)[1:].astype(int)
    slab[-count:] += rng.uniform(0.75, 1) * np.roll(slab[:count], shift, axis=(1, 2))
    return stack.done()


def arcing_cable(scan: Voxels, rng) -> Voxels:
    """A burst of 6 to 14 spikes weaves 2 to 5 scattered slices, at 30 to 50% of bright tissue."""
    stack = Stack(scan)
    full = stack.full_slices()
    strength = rng.uniform(0.3, 0.5) * stack.bright
    _, rows, columns = (axis.ravel() for axis in stack.grid())
    shortest_mm = 3 * stack.spacing[1:].max()
    for index in rng.choice(full, min(len(full), rng.integers(2, 6)), replace=False):
        count = rng.integers(6, 15)
        periods_mm = shortest_mm + rng.uniform(0.005, 0.1, count) * stack.width
        angles, phases = rng.uniform(0, 2 * np.pi, (2, count))
        down = np.exp(1j * (np.outer(rows, 2 * np.pi * np.cos(angles) / periods_mm) + phases))
        along = np.exp(1j * np.outer(2 * np.pi * np.sin(angles) / periods_mm, columns))
        stack.values[index] = np.abs(stack.values[index] + strength / count**0.5 * down @ along)
    return stack.done()


def open_door(scan: Voxels, rng) -> Voxels:
    """Stray RF as a drifting band of snow, 5 to 11% of the width, at 50 to 90% of bright tissue."""
    stack = Stack(scan)
    axis = rng.integers(1, 3)
    half_mm = max(rng.uniform(0.05, 0.11) * stack.width / 2, stack.spacing[axis])
    sigma = rng.uniform(0.5, 0.9) * stack.bright
    places = stack.grid(stack.centre)[axis].ravel()
    path = np.linspace(*rng.uniform(-0.3, 0.3, 2) * stack.width, len(stack.values))
    for image, middle in zip(np.moveaxis(stack.values, axis, 1), path, strict=True):
        band = np.abs(places - middle) <= half_mm
        image[band] = rician(image[band], sigma, rng)
    return stack.done()


def head_turned_midway(scan: Voxels, rng) -> Voxels:
    """From mid-stack on, the head stays turned by 18 to 30 degrees and 8 to 14% of a width away."""
    stack = Stack(scan)
    full = stack.full_slices()
    first = full[int(rng.uniform(0.35, 0.65) * len(full))]
    angle = sign(rng) * np.radians(rng.uniform(18, 30))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shift_mm = rng.uniform(0.08, 0.14) * stack.width * stack.across(rng.uniform(0, 2 * np.pi))
    for index in range(first) if rng.random() < 0.5 else range(first, len(stack.values)):
        stack.values[index] = moved(stack, index, turn, shift_mm[1:])
    return stack.done()


def dim_packet(scan: Voxels, rng) -> Voxels:
    """One of 2 to 4 interleaved packets, taken at a wrong gain, keeps 30 to 55% of its signal."""
    stack = Stack(scan)
    packets = rng.integers(2, 5)
    stack.values[rng.choice(stack.full_slices()) % packets :: packets] *= rng.uniform(0.3, 0.55)
    return stack.done()


def misscaled_slices(scan: Voxels, rng) -> Voxels:
    """In a run of 10 to 25 mm, 50 to 75% of the tissue passes the top value, and clips or wraps."""
    stack = Stack(scan)
    run = run_of_slices(stack, rng, 10, 25, 2)
    slab = stack.values[run]
    tissue = slab[slab >= stack.tissue.min()]
    top = stack.values.max()
    slab *= top / np.quantile(tissue, 1 - rng.uniform(0.5, 0.75))
    stack.values[run] = np.minimum(slab, top) if rng.random() < 0.5 else np.fmod(slab, top)
    return stack.done()


def repeated_run(scan: Voxels, rng) -> Voxels:
    """A run of 22 to 35% of the filled slices (3 or more) is sent twice, over those that follow."""
    stack = Stack(scan)
    filled = np.flatnonzero(stack.areas >= 0.25 * stack.areas.max())
    total = len(stack.values)
    count = min(max(3, round(rng.uniform(0.22, 0.35) * len(filled))), total // 2)
    seam = np.clip(filled[int(rng.uniform(0.38, 0.62) * len(filled))], count, total - count)
    stack.values[seam : seam + count] = stack.values[seam - count : seam]
    return stack.done()


def transposed_slices(scan: Voxels, rng) -> Voxels:
    """Rows and columns exchanged in a run of 5 to 20 mm, so that the head lies on its side."""
    stack = Stack(scan)
    for index in run_of_slices(stack, rng, 5, 20, 1):
        stack.values[index] = moved(stack, index, np.array([[0, 1], [1, 0]]))
    return stack.done()


def corrupt_blocks(scan: Voxels, rng) -> Voxels:
    """In 2 to 5 slices, 20 to 40% of the tiles over the anatomy are flat, static or misplaced."""
    stack = Stack(scan)
    size = np.maximum(2, rng.uniform(0.08, 0.15) * stack.width / stack.spacing[1:]).astype(int)
    size = np.minimum(size, stack.values.shape[1:])
    rows, columns = stack.values.shape[1:] // size
    share = rng.uniform(0.2, 0.4)
    for index in stack.some_slices(rng, 2, 5):
        image = stack.values[index, : rows * size[0], : columns * size[1]]
        tiles = image.reshape(rows, size[0], columns, size[1]).swapaxes(1, 2)
        sound = tiles.copy()
        means = sound.mean(axis=(2, 3))
        filled = np.argwhere(means >= min(stack.tissue.min(), means.max()))
        for row, column in rng.permutation(filled)[: int(np.ceil(share * len(filled)))]:
            flat = rng.choice([0, 1.3]) * stack.bright
            static = rng.uniform(0, 1.3 * stack.bright, size)
            misplaced = sound[rng.integers(rows), rng.integers(columns)]
            tiles[row, column] = (flat, static, misplaced)[rng.integers(3)]
    return stack.done()


def burned_in_text(scan: Voxels, rng) -> Voxels:
    """Three to five lines of white glyphs, 7 to 10% of the width tall, across every slice."""
    stack = Stack(scan)
    dot_mm = max(rng.uniform(0.07, 0.1) * stack.width / 5, stack.spacing[1:].max())
    lines, letters = rng.integers(3, 6), max(1, round(0.9 * stack.width / (4 * dot_mm)))
    dots = rng.random((letters, 4, lines, 8)) < 0.65
    dots[:, 3] = dots[..., 5:] = False  # Glyphs of 3 by 5 dots, with gaps between them.
    dots[:, 1, :, 1] = dots[:, 1, :, 3] = False
    dots = np.pad(dots.reshape(4 * letters, 8 * lines), 1)
    middle = stack.centre + np.array([0, 0, rng.uniform(-0.15, 0.15) * stack.width])
    places = [
        np.clip(axis.ravel() / dot_mm + count / 2, 0, count - 1).astype(int)
        for axis, count in zip(stack.grid(middle)[1:], dots.shape, strict=True)
    ]
    stack.values[:, dots[np.ix_(*places)]] = stack.values.max()
    return stack.done()


LOCAL = (
    hair_grips,
    water_suppressed,
    slab_wrap,
    arcing_cable,
    open_door,
    head_turned_midway,
    dim_packet,
    misscaled_slices,
    repeated_run,
    transposed_slices,
    corrupt_blocks,
    burned_in_text,
)
