"""Cutting a slice from a head, and making that head somebody else's."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from scansift.train.rng import BatchRng
from scansift.train.simulate.protocol import ScanProtocol
from scansift.train.simulate.tissue_maps import Proximity, TissueMaps
from scansift.train.simulate.tissues import T

# Samples across a slice's thickness, whose mean gives partial volumes.
LAYERS = 3
# Each also lies a little aside within the pixel, which smooths edges.
_JITTER = ((-0.29, -0.17), (0.0, 0.33), (0.29, -0.17))
_LESIONS = (*[T.TUMOUR] * 7, *[T.OEDEMA] * 3, T.INFARCT, T.BLEED, T.CLOT, T.CSF)
_TUMOUR_CORES = (*[T.NECROSIS] * 6, T.INFARCT, T.CLOT)  # Pus looks like an infarct.


@dataclass(frozen=True)
class Section:
    """The anatomy under a batch of slices. All but `tissue` are shaped (n, 1, size, size).

    Attributes:
        tissue: Shape (n, LAYERS, size, size).
        cavity, sinus: Nearness to the skull's inside and to air within the head, in 0..1.
        texture, fibres: Random fields of about unit variance.
        side_mm: Shape (n, 1, 1, 1): the width of the picture.
    """

    tissue: Tensor
    cavity: Tensor
    sinus: Tensor
    texture: Tensor
    fibres: Tensor
    side_mm: Tensor


class _Canvas:
    """A tissue map being repainted, with the fields that say where."""

    def __init__(self, voxels: Tensor, noise: tuple[Tensor, ...]) -> None:
        self.tissue = voxels[0]
        self.near = {each: voxels[each] * (1 / 255) for each in Proximity}
        self.fine, self.wavy, self.winding, self.coarse = noise

    def is_(self, *kinds: T) -> Tensor:
        return reduce(torch.logical_or, (self.tissue == kind for kind in kinds))

    def paint(self, kind: T | Tensor, where: Tensor) -> None:
        # Wrapping 8-bit sums do what masked_fill does, many times faster on a CPU.
        self.tissue += (kind - self.tissue) * where.view(torch.uint8)


def cut(heads: TissueMaps, protocol: ScanProtocol, draw: BatchRng) -> Section:
    """Take one slice of one varied head for each protocol of a batch."""
    side_mm = _field_of_view(protocol, draw)
    points = _slice_points(side_mm, protocol, draw)
    chosen = draw.uniform(0, len(heads.starts) - 1e-3).long()
    grain = draw.uniform(0.8, 1.25)
    noise = heads.texture([along * grain + draw.uniform(0, 128) for along in points])
    canvas = _Canvas(heads.sample(chosen, points), noise)
    _age(canvas, draw)
    _add_fat(canvas, draw)
    _add_vessels(canvas, points[0], protocol.vessels, draw)
    _add_disease(canvas, side_mm, protocol.lesion, draw)
    face = points[1][:, :1] - points[2][:, :1] * draw.uniform(0.5, 1.2) > draw.uniform(95, 125)
    canvas.paint(T.AIR, face & draw.bernoulli(0.2) & (canvas.near[Proximity.CAVITY][:, :1] < 0.1))
    depth = canvas.near[Proximity.WHITE].mean(1, keepdim=True) - 0.8  # Tracts align in the deep.
    texture = 0.6 * canvas.fine.mean(1, keepdim=True) + 0.6 * canvas.wavy.mean(1, keepdim=True)
    return Section(
        tissue=canvas.tissue,
        cavity=canvas.near[Proximity.CAVITY].mean(1, keepdim=True),
        sinus=canvas.near[Proximity.SINUS][:, :1],
        texture=texture + 0.5 * canvas.coarse[:, :1],
        fibres=(0.7 * canvas.winding + 0.4 * canvas.coarse)[:, :1].tanh() * 1.3 + 2.5 * depth,
        side_mm=side_mm,
    )


def _field_of_view(protocol: ScanProtocol, draw: BatchRng) -> Tensor:
    """Draw the side that `prep` would frame: the brain alone, the whole head, or more."""
    brain_only = protocol.stripped.bool() | (protocol.first[:, T.SKIN].view(-1, 1, 1, 1) < 0.15)
    side_mm = torch.where(brain_only, draw.uniform(150, 190), draw.uniform(175, 220))
    side_mm = torch.where(draw.bernoulli(0.12), draw.uniform(135, 280), side_mm)
    return torch.where(draw.bernoulli(0.02), draw.uniform(55, 135), side_mm)


def _slice_points(side_mm: Tensor, protocol: ScanProtocol, draw: BatchRng) -> list[Tensor]:
    """Return R, A and S of every sample, in a tilted, stretched and bent plane."""
    jitter = torch.tensor(_JITTER, device=draw.device).T.reshape(2, 1, LAYERS, 1, 1)
    layers = torch.linspace(-0.35, 0.35, LAYERS, device=draw.device).view(1, LAYERS, 1, 1)
    down, across = (
        (line / 2 + shift / draw.size_px) * side_mm
        for line, shift in zip(draw.coordinates(), jitter, strict=True)
    )
    plane = draw.uniform()
    axial, sagittal = plane < protocol.axial_share, plane > (1 + protocol.axial_share) / 2
    depth = (draw.normal(24) * torch.where(sagittal & draw.bernoulli(0.25), 0.1, 1)).clamp(-56, 54)
    linear = depth + layers * protocol.thickness_mm
    lowered = down + draw.uniform(0, 32)  # Frames take in the face and neck too.
    upright = [
        torch.where(sagittal, linear, across),
        torch.where(axial, -down + draw.uniform(0, 12), torch.where(sagittal, 8 - across, linear)),
        torch.where(axial, linear - 4, -lowered),
    ]
    for first, second, sigma in ((1, 2, 0.2), (0, 1, 0.05), (0, 2, 0.05)):
        angle, a, b = draw.normal(sigma), upright[first], upright[second]
        upright[first] = a * angle.cos() - b * angle.sin()
        upright[second] = a * angle.sin() + b * angle.cos()
    bend = draw.field(5, 3) * draw.uniform(0, 2.5) + draw.field(16, 3) * draw.uniform(0, 0.9)
    bend[:, 1:2] += draw.field(7) * protocol.distortion_mm * 0.6
    return [along * draw.normal(0.04).exp() + bend[:, [axis]] for axis, along in enumerate(upright)]


def _age(canvas: _Canvas, draw: BatchRng) -> None:
    """Narrow the maps' wide sulci, and resize the ventricles."""
    youth, near = draw.uniform(), canvas.near
    canvas.paint(T.WHITE, canvas.is_(T.CORTEX) & (near[Proximity.WHITE] > 0.55 - 0.3 * youth))
    sulcus = near[Proximity.BRAIN] + 0.06 * canvas.wavy > 0.75 - 0.62 * youth
    canvas.paint(T.CORTEX, canvas.is_(T.CSF) & sulcus & (near[Proximity.BRAIN] > 0.05))
    swollen = near[Proximity.VENTRICLE] > draw.uniform(0.04, 0.4) + draw.bernoulli(0.8)
    canvas.paint(T.VENTRICLE, canvas.is_(T.WHITE, T.LESION, T.STRIATUM) & swollen)
    shrunk = near[Proximity.VENTRICLE] < draw.uniform(0.2, 0.5) * draw.bernoulli(0.15)
    canvas.paint(T.WHITE, canvas.is_(T.VENTRICLE) & shrunk)
    canvas.paint(T.WHITE, canvas.is_(T.LESION) & draw.bernoulli(0.5))
    folia = canvas.fine.abs() < draw.uniform(0, 0.12)
    canvas.paint(T.CSF, canvas.is_(T.CEREBELLUM) & folia & (near[Proximity.WHITE] < 0.05))


def _add_fat(canvas: _Canvas, draw: BatchRng) -> None:
    """Add fat under the skin, between muscles and behind the eyes, and vary the marrow."""
    near = canvas.near
    shallow = near[Proximity.HEAD] + 0.02 * canvas.wavy < draw.uniform(0.65, 0.9)
    streaks = (canvas.coarse + 0.5 * canvas.winding).abs() < draw.uniform(0.05, 0.3)
    orbit = near[Proximity.SINUS] + 0.1 * canvas.wavy > draw.uniform(0.3, 0.9)
    canvas.paint(T.FAT, canvas.is_(T.MUSCLE) & (shallow | streaks | orbit))
    canvas.paint(T.FAT, canvas.is_(T.SKIN) & (near[Proximity.HEAD] > draw.uniform(0.55, 0.8)))
    diploe = near[Proximity.BONE] + 0.06 * canvas.wavy > draw.uniform(0.78, 1.15)
    canvas.paint(T.MARROW, canvas.is_(T.BONE) & diploe & (near[Proximity.CAVITY] < 0.2))


def _add_vessels(canvas: _Canvas, right_mm: Tensor, width: Tensor, draw: BatchRng) -> None:
    """Add vessels: the winding lines where two random surfaces meet."""
    near = canvas.near
    is_fluid = canvas.is_(T.CSF)
    lining = near[Proximity.BONE] > draw.uniform(0.25, 0.5)
    falx = (right_mm.abs() < draw.uniform(0, 0.9)) & (near[Proximity.BRAIN] < 0.25)
    canvas.paint(T.DURA, (lining | falx) & is_fluid & (width > 0))
    pial = canvas.is_(T.CSF) | (canvas.is_(T.CORTEX) & (near[Proximity.WHITE] < 0.04))
    calibre = width * draw.uniform(0.11, 0.2)
    fissure = near[Proximity.CAVITY] + 0.04 * canvas.coarse > draw.uniform(0.88, 1)

    def lines(wavy_level: float, winding_level: float, scale: float) -> Tensor:
        aside, along = canvas.wavy.abs() - wavy_level, canvas.winding.abs() - winding_level
        return aside * aside + along * along < (scale * calibre) ** 2

    canvas.paint(T.SMALL_ARTERY, pial & lines(0.9, 0.4, 1) & fissure)
    # A thick slice, or a projection, also shows veins along their length.
    wavy, winding, coarse = canvas.wavy[:, 1:2], canvas.winding[:, 1:2], canvas.coarse[:, 1:2]
    long = ((coarse + 0.3 * winding).abs() < calibre * 0.3) & (coarse.mT > 2.4 - 1.3 * width)
    sulcal = (near[Proximity.BRAIN] > 0.25) & (wavy + coarse > draw.uniform(2.2, 4) - width)
    veins = lines(0.3, 1.0, 1.1) | long | (sulcal & is_fluid)
    canvas.paint(T.SMALL_VEIN, pial & veins & (width > 0))
    deep = lines(0.6, 0, 0.6) | long
    canvas.paint(T.DEEP_VEIN, canvas.is_(T.WHITE, T.THALAMUS, T.STRIATUM) & deep)
    tufts = canvas.coarse + 0.6 * canvas.fine > draw.uniform(1, 2.8)
    canvas.paint(T.PLEXUS, canvas.is_(T.VENTRICLE) & (near[Proximity.VENTRICLE] > 0.2) & tufts)


def _add_disease(canvas: _Canvas, side_mm: Tensor, expected: Tensor, draw: BatchRng) -> None:
    """Add white-matter lesions, and one disease: as a mass, a territory, foci or a coating."""
    near = canvas.near
    burden = canvas.wavy + 3 * near[Proximity.VENTRICLE] > draw.uniform(1.6, 3.5)
    caps = near[Proximity.VENTRICLE] + 0.04 * canvas.coarse[:, :1] > draw.uniform(0.17, 0.65)
    canvas.paint(T.LESION, canvas.is_(T.WHITE) & ((burden & draw.bernoulli(0.3)) | caps))
    is_expected = (expected > 0) & draw.bernoulli(0.5)
    lesion = torch.where(is_expected, expected.byte(), draw.choice(_LESIONS))
    inside = (near[Proximity.CAVITY] > 0.55) & (is_expected | draw.bernoulli(0.4))
    shape = draw.uniform() - 0.25 * (lesion == T.TUMOUR) + 0.25 * (lesion == T.INFARCT)
    is_mass, is_scattered = shape < 0.5, (shape >= 0.5) & (shape < 0.66)
    is_coating = (shape >= 0.66) & (lesion != T.INFARCT) & (lesion != T.OEDEMA)
    radius_mm = torch.where(is_mass, draw.uniform(2.2, 5.5) ** 2, draw.uniform(18, 55))
    down, across = (line * side_mm / 2 for line in draw.coordinates())
    aside_mm = torch.where(is_mass, draw.normal(26), draw.sign() * (radius_mm + 10))
    reach = torch.hypot((down - draw.normal(26)) * draw.uniform(0.6, 1.2), across - aside_mm)
    rough = (canvas.coarse + 0.6 * canvas.winding) * draw.uniform(0.03, 0.25)
    reach = reach / radius_mm * (1 + 0.5 * (lesion >= T.BLEED)) + rough
    spread = draw.uniform(0.8, 2.2) * is_mass * (lesion != T.INFARCT) - 9 * ~is_mass
    swollen = inside & (reach < spread)
    canvas.paint(T.OEDEMA, canvas.is_(T.WHITE, T.DEEP_VEIN) & swollen)
    canvas.paint(T.CORTEX, canvas.is_(T.CSF) & swollen & (near[Proximity.BRAIN] > 0.1))
    # A stroke may be patchy, or spare the white matter.
    patchy = canvas.wavy + draw.uniform(0, 3) * draw.bernoulli(0.4) * -near[Proximity.WHITE]
    level = torch.where(is_scattered, draw.uniform(1.3, 2.3), draw.uniform(-3, 0.3))
    patches = (patchy > level) & (near[Proximity.BRAIN] > 0.4) & ~is_coating
    coating = canvas.is_(T.CSF, T.DURA) & is_coating
    extent = reach < 1 + is_scattered * draw.uniform(0, 3) + is_coating * draw.uniform()
    canvas.paint(lesion, inside & extent & (is_mass | patches | coating))
    core = torch.where(lesion == T.TUMOUR, draw.choice(_TUMOUR_CORES), lesion)
    core = torch.where(lesion >= T.BLEED, draw.choice((T.CLOT, T.BLEED)), core)
    hollow = reach + canvas.wavy * draw.uniform(0, 0.25) < draw.uniform(-0.2, 0.9)
    canvas.paint(core, inside & is_mass & hollow)
