"""Local faults, simulated as they arise in a scanner. The checks were improved on them.

Each takes an RAS scan, draws its own strength and is put where the anatomy is. Slices that moved or
dimmed are plain only beside their neighbours, and a scan with too few to misorder is torn instead.
"""

import numpy as np
from scipy import fft, ndimage

from benchmarks.screening.faults import Voxels, rician


class Stack:
    """A copy of a scan with its slices first, and where its anatomy lies, in mm.

    `right`, `front` and `up` are the body's directions in that order of axes. `up` is also B0.
    """

    def __init__(self, scan: Voxels):
        self.scan = scan
        self.order = [scan.axis, *scan.in_plane]
        self.values = scan.values.transpose(self.order).astype(np.float32, order="C")
        self.spacing = np.take(scan.spacing_mm, self.order)
        self.right, self.front, self.up = np.eye(3)[:, self.order]
        coarse = self.values[:, ::3, ::3]
        is_tissue = coarse >= 0.2 * np.percentile(coarse, 99.5)
        is_tissue &= (coarse > 0) | (coarse.max() <= 0)
        self.tissue = coarse[is_tissue]
        self.bright = float(np.percentile(self.tissue, 95))
        self.areas = is_tissue.sum(axis=(1, 2))
        points = np.argwhere(is_tissue) * self.spacing * [1, 3, 3]
        self.points = points[:: 1 + len(points) // 10_000]
        self.centre = self.points.mean(axis=0)
        self.low, self.high = np.percentile(self.points, [1, 99], axis=0)
        self.width = max(float(np.mean((self.high - self.low)[1:])), self.spacing[1])

    def done(self):
        return self.scan.holding(self.values.transpose(np.argsort(self.order)))

    def grid(self, origin=(0, 0, 0)):
        """The voxels' distances from `origin` along each axis, shaped to broadcast."""
        axes = zip(self.values.shape, self.spacing, origin, strict=True)
        return np.ix_(*[(np.arange(n) * mm - at).astype(np.float32) for n, mm, at in axes])

    def edge(self, direction):
        """A point just under the surface, as seen from the centre along `direction`."""
        direction = unit(direction)
        offsets = self.points - self.centre
        along = offsets @ direction
        aside = np.linalg.norm(offsets - np.outer(along, direction), axis=1)
        reach = np.percentile(along[aside <= np.percentile(aside, 5)], 97)
        return self.centre + reach * direction

    def across(self, angle):
        """A direction within the slices."""
        return np.array([0, np.cos(angle), np.sin(angle)])

    def full_slices(self):
        return np.flatnonzero(self.areas >= 0.6 * self.areas.max())

    def some_slices(self, rng, fewest, most):
        """Neighbouring slices that are full of anatomy."""
        full = self.full_slices()
        count = min(rng.integers(fewest, most + 1), len(full))
        start = rng.integers(len(full) - count + 1)
        return full[start : start + count]


def unit(vector):
    return vector / np.linalg.norm(vector)


def sign(rng):
    return int(rng.choice([-1, 1]))


def projected(grid, direction):
    return sum(axis * float(part) for axis, part in zip(grid, direction, strict=True))


def with_metal(stack, places, radius_mm, rng):
    """Add the fields of dipoles along B0, scaled so that the signal is gone out to `radius_mm`.

    Spins far off resonance are not excited, those in a steep field dephase, and what is left is
    displaced along the readout, where it piles up in bright rims.
    """
    places = np.array(places)
    lows = np.maximum((places.min(axis=0) - 2.2 * radius_mm) // stack.spacing, 0)
    highs = (places.max(axis=0) + 2.2 * radius_mm) // stack.spacing + 2
    box = tuple(slice(int(low), int(high)) for low, high in zip(lows, highs, strict=True))
    readout = int(rng.integers(1, 3))
    signal = stack.values[box]
    field, steepness = np.zeros((2, *signal.shape), np.float32)
    for place in places:
        grid = zip(stack.grid(place), box, strict=True)
        grid = [axis.ravel()[part] / np.float32(radius_mm) for axis, part in grid]
        grid = np.ix_(*grid)
        inverse = 1 / (grid[0] ** 2 + 0.01 + grid[1] ** 2 + grid[2] ** 2)
        cosine_squared = grid[stack.up.argmax()] ** 2 * inverse
        field += (3 * cosine_squared - 1) * inverse * np.sqrt(inverse)
        steepness += (0.7 + cosine_squared) * inverse * inverse
    field /= len(places)
    steepness /= len(places)
    left = signal * np.exp(-np.minimum(steepness**2 + 0.2 * field**2, 30))
    # The shift fades out short of the box's faces, which would show as seams.
    shift = np.clip(field, -2, 2) * np.clip(15 * steepness - 1.1, 0, 1)
    shift *= float(sign(rng) * min(0.4 * radius_mm, 12) / stack.spacing[readout])
    left, shift = left.swapaxes(readout, 2), shift.swapaxes(readout, 2)
    length = left.shape[2]
    target = np.clip(np.arange(length, dtype=np.float32) + shift, 0, length - 1).ravel()
    below = np.floor(target)
    spilled = (target - below) * left.ravel()
    index = below.astype(int) + np.repeat(np.arange(0, left.size, length), length)
    piled = np.bincount(index, left.ravel() - spilled, left.size)
    piled[1:] += np.bincount(index, spilled, left.size)[:-1]
    piled = np.minimum(piled, 1.2 * stack.values.max())
    stack.values[box] = piled.reshape(left.shape).swapaxes(readout, 2)
    return stack.done()


def dental_braces(scan, rng):
    """Steel low at the front, with a void that reaches 30 to 38% of the anatomy's width."""
    stack = Stack(scan)
    middle = stack.edge(stack.front - rng.uniform(0.4, 0.8) * stack.up)
    middle += 0.2 * (stack.centre - middle)
    places = [middle + side * 0.1 * stack.width * stack.right for side in (-1, 1)]
    return with_metal(stack, places, rng.uniform(0.3, 0.38) * stack.width, rng)


def shunt_valve(scan, rng):
    """A magnet at the surface, with a void that reaches 20 to 30% of the anatomy's width."""
    stack = Stack(scan)
    way = sign(rng) * stack.right - rng.uniform(0.2, 1) * stack.front
    place = stack.edge(way + rng.uniform(0, 0.5) * stack.up)
    return with_metal(stack, [place], rng.uniform(0.2, 0.3) * stack.width, rng)


def surgical_clip(scan, rng):
    """A deep, slanted rod of metal, with a void that reaches 11 to 18% of the anatomy's width."""
    stack = Stack(scan)
    middle = stack.centre + rng.uniform(-0.15, 0.15, 3) * (stack.high - stack.low)
    radius_mm = rng.uniform(0.11, 0.18) * stack.width
    half = 0.7 * radius_mm * unit(rng.standard_normal(3) * [0.3, 1, 1])
    return with_metal(stack, [middle - half, middle, middle + half], radius_mm, rng)


def dead_coil_element(scan, rng):
    """One of a ring of 3 or 4 loops gives only noise: its side keeps 3 to 10% of its signal."""
    stack = Stack(scan)
    count = rng.integers(3, 5)
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(count) / count
    if stack.across(angles[0]) @ stack.up < -0.3:  # Under a head, it would only dim the neck.
        angles += np.pi
    powers = []
    for angle in angles:
        _, rows, columns = stack.grid(stack.edge(stack.across(angle)))
        powers.append((1 + (rows**2 + columns**2) / (0.3 * stack.width) ** 2) ** -3)
    share = powers[0] / sum(powers)
    along = np.exp(-((stack.grid(stack.centre)[0] / (0.5 * stack.width)) ** 4))
    # The combination still weights each loop by the sensitivity it had when it worked.
    lost = (1 - rng.uniform(0.03, 0.1)) * along * (1 - (1 - share / share.max()) ** 2)
    noise = rician(np.zeros_like(stack.values), 0.02 * stack.bright, rng)
    stack.values = stack.values * (1 - lost) + noise * lost * (stack.values > 0)
    return stack.done()


def saturation_band(scan, rng):
    """A slanted slab, 14 to 28% of the anatomy's width, left with 3 to 15% of its signal."""
    stack = Stack(scan)
    normal = stack.across(rng.integers(2) * np.pi / 2 + rng.uniform(-0.6, 0.6))
    normal = unit(normal + np.array([rng.uniform(-0.5, 0.5), 0, 0]))
    offset = np.percentile(stack.points @ normal, rng.uniform(20, 80))
    half = rng.uniform(0.07, 0.14) * stack.width
    depth = np.abs(projected(stack.grid(), normal) - float(offset)) / half
    flip = np.pi / 2 * (1 - np.tanh(8 * (depth - 1))) / 2
    # Short T1, which is mostly what is bright, recovers more before the excitation.
    recovered = rng.uniform(0.06, 0.15) * np.clip(stack.values / stack.bright, 0.5, 1)
    stack.values *= recovered + (1 - recovered) * np.cos(flip)
    return stack.done()


def wrap_around(scan, rng):
    """A field of view of 58 to 72% of the anatomy along the phase axis, with the rest folded in."""
    stack = Stack(scan)
    axis = int(rng.integers(1, 3))
    low, high = stack.low[axis] / stack.spacing[axis], stack.high[axis] / stack.spacing[axis]
    lines = np.moveaxis(stack.values, axis, 0)
    kept = max(1, round(rng.uniform(0.58, 0.72) * (high - low)))
    start = round(low + rng.uniform(0.2, 0.8) * (high - low - kept))
    start = np.clip(start, 0, len(lines) - kept)
    folded = np.zeros((kept, *lines.shape[1:]), np.complex64)
    phases = rng.uniform(0.2, 1) * (np.arange(len(lines)) - start) / kept
    for index, (line, phase) in enumerate(zip(lines, phases, strict=True)):
        folded[(index - start) % kept] += line * np.complex64(np.exp(1j * phase))
    lines[:] = 0
    lines[start : start + kept] = np.abs(folded)
    return stack.done()


def k_space_spikes(scan, rng):
    """One to three spikes in each of 1 to 4 slices, with stripes of 25 to 50% of bright tissue."""
    stack = Stack(scan)
    full = stack.full_slices()
    rows, columns = stack.values.shape[1:]
    for index in rng.permutation(full)[: rng.integers(1, 5)]:
        k_space = fft.fft2(stack.values[index], norm="forward")
        for _ in range(rng.integers(1, 4)):
            _, down, along = rng.uniform(0.05, 0.28) * stack.across(rng.uniform(0, 2 * np.pi))
            height = rng.uniform(0.25, 0.5) * stack.bright * np.exp(2j * np.pi * rng.random())
            k_space[round(down * rows), round(along * columns)] += height
        stack.values[index] = np.abs(fft.ifft2(k_space, norm="forward"))
    return stack.done()


def rf_zipper(scan, rng):
    """One to three stray carriers, each a beaded line of 70 to 140% of bright tissue."""
    stack = Stack(scan)
    readout = int(rng.integers(1, 3))
    lines = np.moveaxis(stack.values, readout, 0)
    shape = lines.shape[1:]
    for _ in range(rng.integers(1, 4)):
        at = np.percentile(stack.points[:, readout], rng.uniform(15, 85)) / stack.spacing[readout]
        at += rng.uniform(-0.5, 0.5)
        bandwidth = rng.uniform(0.8, 2)
        height = rng.uniform(0.7, 1.4) * stack.bright
        # The carrier's phase is new at each shot, which spreads it along the phase axis.
        stray = fft.ifft(np.exp(2j * np.pi * rng.random(shape)), norm="ortho")
        near = np.flatnonzero(np.abs(np.arange(len(lines)) - at) < 4 * bandwidth)
        leak = np.sinc((near - at) / bandwidth)[:, None, None]
        lines[near] = np.abs(lines[near] + height * leak * stray)
    return stack.done()


def moved_between_packets(scan, rng):
    """Two to four alternate slices, turned by 9 to 20 degrees and moved 5 to 10% of the width."""
    stack = Stack(scan)
    angle = sign(rng) * np.radians(rng.uniform(9, 20))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shift = rng.uniform(0.05, 0.1) * stack.width * stack.across(rng.uniform(0, 2 * np.pi))[1:]
    pivot, mm = stack.centre[1:], stack.spacing[1:]
    matrix, offset = turn * mm / mm[:, None], (pivot + shift - turn @ pivot) / mm
    for index in stack.some_slices(rng, 3, 7)[::2]:
        stack.values[index] = ndimage.affine_transform(stack.values[index], matrix, offset, order=1)
    return stack.done()


def spin_history(scan, rng):
    """A nod brings 1 to 3 slices into spins just excited, which keep 15 to 40% of their signal."""
    stack = Stack(scan)
    grid = stack.grid(stack.centre)
    for index in stack.some_slices(rng, 1, 5)[::2]:
        away = projected(grid, stack.across(rng.uniform(0, 2 * np.pi)))[0] / stack.width
        overlap = np.exp(-(((away - rng.uniform(-0.2, 0.2)) / rng.uniform(0.5, 0.9)) ** 4))
        stack.values[index] *= 1 - rng.uniform(0.6, 0.85) * overlap
    return stack.done()


def slices_out_of_order(scan, rng):
    """Slices stored as acquired, or by name, or with a fifth to a half of them moved to the end."""
    stack = Stack(scan)
    count = len(stack.values)
    if count < 3:
        return torn_slices(scan, rng)
    way = rng.integers(3)
    if way == 0:
        order = np.r_[0:count:2, 1:count:2]
    elif way == 1 and count >= 30:
        order = sorted(range(count), key=lambda index: str(index + 1))
    else:
        cut = np.searchsorted(np.cumsum(stack.areas), rng.uniform(0.2, 0.5) * stack.areas.sum())
        order = np.roll(np.arange(count), -np.clip(cut, 1, count - 1))
    stack.values = stack.values[order]
    return stack.done()


def clipping(scan, rng):
    """A gain so high that the brightest 40 to 65% of the tissue is stored as the top value."""
    stack = Stack(scan)
    top = max(float(np.percentile(stack.tissue, rng.uniform(35, 60))), 1e-6)
    stack.values = np.round(np.minimum(stack.values / top, 1) * 4095) * (top / 4095)
    return stack.done()


def integer_overflow(scan, rng):
    """The brightest 12 to 35% of the tissue passes the top of 12 bits and starts again at zero."""
    stack = Stack(scan)
    top = max(float(np.percentile(stack.tissue, rng.uniform(65, 88))), 1e-6)
    stored = np.round(stack.values * (4096 / top)).astype(np.int32) & 4095
    stack.values = stored.astype(np.float32) * (top / 4096)
    return stack.done()


def failed_unfolding(scan, rng):
    """Parallel imaging leaves a core with 50 to 80% of its alias and noise of 28 to 45%."""
    stack = Stack(scan)
    axis = int(rng.integers(1, 3))
    radii = np.full(3, rng.uniform(0.3, 0.45) * stack.width)
    radii[axis] = rng.uniform(0.18, 0.26) * stack.width
    grid = zip(stack.grid(stack.centre), radii.tolist(), strict=True)
    distance = sum((offsets / radius) ** 2 for offsets, radius in grid)
    core = distance < 2.5
    g_factor = np.exp(-(distance[core] ** 2))
    fold = sign(rng) * round(0.45 * (stack.high - stack.low)[axis] / stack.spacing[axis])
    alias = rng.uniform(0.5, 0.8) * np.roll(stack.values, fold, axis)[core]
    sigma = rng.uniform(0.28, 0.45) * stack.bright * g_factor
    stack.values[core] = rician(stack.values[core] - g_factor * alias, sigma, rng)
    return stack.done()


def pulsation_ghosts(scan, rng):
    """A vessel repeats along the phase axis of 3 to 6 slices, at 70 to 120% of bright tissue."""
    stack = Stack(scan)
    axis = int(rng.integers(1, 3))
    place = stack.centre + rng.uniform(-0.2, 0.2, 3) * (stack.high - stack.low)
    _, rows, columns = stack.grid(place)
    radius_mm = rng.uniform(0.04, 0.065) * stack.width
    lumen = np.sqrt(np.clip(1 - (rows**2 + columns**2)[0] / radius_mm**2, 0, 1))
    k_space = fft.fft(rng.uniform(0.7, 1.2) * stack.bright * lumen, axis=axis - 1)
    count = lumen.shape[axis - 1]
    beats_per_line = rng.uniform(2.2, 3) * radius_mm / stack.spacing[axis] / count
    for index in stack.some_slices(rng, 3, 6):
        beats = np.cumsum(beats_per_line * rng.normal(1, 0.12, count)) + rng.random()
        inflow = sum(2 * 0.92**n * np.cos(2 * np.pi * n * beats) for n in range(1, 6))
        inflow = np.expand_dims(fft.ifftshift(inflow), 2 - axis)
        ghosts = fft.ifft(k_space * inflow, axis=axis - 1)
        stack.values[index] = np.abs(stack.values[index] + ghosts)
    return stack.done()


def torn_slices(scan, rng):
    """Pixels lost in transfer from 1 to 3 slices: the rest slides by 15 to 45% of a row."""
    stack = Stack(scan)
    row_length = stack.values.shape[1]
    for index in stack.some_slices(rng, 1, 3):
        stream = stack.values[index].T.flatten()
        row = np.percentile(stack.points[:, 2], rng.uniform(30, 65)) / stack.spacing[2]
        start = int(row * row_length)
        lost = round((rng.integers(4) + rng.uniform(0.15, 0.45)) * row_length)
        stream = np.delete(stream, slice(start, start + lost))
        stream = np.pad(stream, (0, stack.values[index].size - len(stream)))
        stack.values[index] = stream.reshape(-1, row_length).T
    return stack.done()


LOCAL = (
    dental_braces,
    shunt_valve,
    surgical_clip,
    dead_coil_element,
    saturation_band,
    wrap_around,
    k_space_spikes,
    rf_zipper,
    moved_between_packets,
    spin_history,
    slices_out_of_order,
    clipping,
    integer_overflow,
    failed_unfolding,
    pulsation_ghosts,
    torn_slices,
)
