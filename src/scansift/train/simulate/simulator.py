"""Batches of simulated slices of the classes that a model is to know."""

from collections.abc import Callable, Sequence
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from scansift.classes import CORE, NON_HEAD
from scansift.prep.prepare import coarseness
from scansift.records import UNKNOWN
from scansift.train.batch import NO_CLASS, Batch
from scansift.train.rng import BatchRng
from scansift.train.simulate import derived, functional, radiation, structural, variants
from scansift.train.simulate.anatomy import cut
from scansift.train.simulate.bodies import with_bodies
from scansift.train.simulate.pictures import with_pictures
from scansift.train.simulate.protocol import Content, Rng, ScanProtocol
from scansift.train.simulate.scanner import scan
from scansift.train.simulate.tissue_maps import TissueMaps
from scansift.train.simulate.tissues import T

# Each with its weight: what is harder, or rarer among real scans, is drawn more often.
MAKERS: dict[str, dict[Callable[[Rng], ScanProtocol], float]] = {
    "T1w": {structural.t1w: 1.7},
    "T1w-post": {structural.t1w_post: 1.2},
    "T2w": {structural.t2w: 0.7},
    "FLAIR": {structural.flair: 1.1},
    "PD": {structural.proton_density: 0.9},
    "MRA": {structural.angiogram: 0.6},
    "SWI": {structural.susceptibility: 1.3},
    "DWI": {functional.diffusion: 0.7, functional.trace: 1.3},
    "ADC": {functional.diffusivity: 1.2},
    "BOLD": {functional.bold: 0.8},
    "ASL": {functional.spin_labelling: 0.9},
    "CT": {radiation.computed_tomography: 0.35},
    "FDG-PET": {radiation.glucose: 0.5},
    "PET": {radiation.other_tracer: 0.35},
    "SPECT": {radiation.single_photon: 0.2},
    "fieldmap": {structural.field_magnitude: 0.25, derived.off_resonance: 0.06},
    "phase": {derived.phase: 0.25},
    "MP2RAGE": {structural.inversion_image: 0.2},
    "FA": {derived.anisotropy: 0.3},
    "mask": {derived.label_map: 0.12, derived.binary_mask: 0.08},
    "map": {
        derived.tissue_map: 0.25,
        derived.statistical_map: 0.35,
        derived.quantitative_map: 0.3,
        derived.subtraction: 0.4,
        derived.perfusion_map: 0.7,
        derived.susceptibility_map: 0.08,
    },
    "MIP": {lambda _: ScanProtocol(np.ones(len(T)), content=Content.PROJECTION): 0.12},
    "picture": {lambda _: ScanProtocol(np.ones(len(T)), content=Content.PICTURE): 0.22},
    UNKNOWN: {variants.inversion: 0.3, variants.noise: 0.05},
}
# The share of each head class's protocols that meets a body or a phantom instead.
NON_HEAD_SHARE = 0.05
_CPU_BATCH = 12  # Larger ones outgrow the processor's cache.
_TARGET_TISSUES = [
    *(T.VENTRICLE, T.CSF, T.STRIATUM, T.PALLIDUM, T.PLEXUS, T.ARTERY, T.VEIN),
    *(T.SMALL_ARTERY, T.SMALL_VEIN, T.OEDEMA, T.MUCOSA, T.MUSCLE, T.FAT, T.BONE),
]


class Simulator:
    """Simulates batches of slices, from protocols that it draws once and random heads.

    Batches come from torch's generator, which the caller seeds.

    Args:
        labels: The model's labels, in the order of their indices. Those that can be simulated are.
            If `unknown` is among them, so is all that is no head class, as `unknown`.
        unlabelled: The weight of contrasts that have no label, and serve only the tissue loss.
    """

    def __init__(
        self,
        heads: TissueMaps,
        labels: Sequence[str],
        protocols: int,
        seed: int,
        unlabelled: float = 0,
    ) -> None:
        self.heads, self.device = heads, heads.voxels.device
        pairs = _draw_protocols(labels, protocols, unlabelled, Rng(seed))
        drawn, targets = zip(*pairs, strict=True)
        self._targets = torch.tensor(targets, device=self.device)
        self._fields = {
            field.name: self._stack([getattr(each, field.name) for each in drawn])
            for field in fields(ScanProtocol)
        }

    @torch.no_grad()
    def batch(self, count: int, size_px: int) -> Batch:
        """Simulate `count` slices."""
        if self.device.type == "cpu" and count > _CPU_BATCH:
            return Batch.join([self.batch(n, size_px) for n in (count // 2, count - count // 2)])
        chosen = torch.randint(len(self._targets), (count,), device=self.device)
        protocol = ScanProtocol(**{name: values[chosen] for name, values in self._fields.items()})
        draw = BatchRng(count, size_px, self.device)
        section = with_bodies(cut(self.heads, protocol, draw), protocol.content)
        images, brightness = scan(section, protocol, draw)
        context = [coarseness(protocol.pixel_mm), protocol.series, protocol.hounsfield]
        return Batch(
            images=with_pictures(images, protocol.content),
            context=torch.cat(context, dim=1).flatten(1),
            targets=self._targets[chosen],
            tissues=_tissue_targets(brightness, protocol),
        )

    def _stack(self, values: list[object]) -> Tensor:
        stacked = torch.from_numpy(np.array(values, np.float32)).to(self.device)
        return stacked if stacked.ndim > 1 else stacked.view(-1, 1, 1, 1)


def _draw_protocols(
    labels: Sequence[str], count: int, unlabelled: float, rng: Rng
) -> list[tuple[ScanProtocol, int]]:
    index_of = {label: index for index, label in enumerate(labels)}
    if UNKNOWN in index_of:
        others = (label for label in (*MAKERS, NON_HEAD) if label not in CORE)
        index_of = dict.fromkeys(others, index_of[UNKNOWN]) | index_of
    makers = [
        (label, index_of[label], make, weight)
        for label in MAKERS
        if label in index_of
        for make, weight in MAKERS[label].items()
    ]
    makers.append(("", NO_CLASS, variants.variant, unlabelled))
    weights = np.array([weight for *_, weight in makers])
    drawn = []
    for index in rng.generator.choice(len(makers), count, p=weights / weights.sum()):
        label, target, make, _ = makers[index]
        protocol = make(rng)
        if protocol.second is None:
            protocol.second = protocol.first
        if label in CORE and NON_HEAD in index_of and rng.bernoulli(NON_HEAD_SHARE):
            protocol.content = Content.BODY if rng.bernoulli(0.65) else Content.PHANTOM
            target, protocol.stripped = index_of[NON_HEAD], False
        drawn.append((protocol, target))
    return drawn


def _tissue_targets(brightness: Tensor, protocol: ScanProtocol) -> Tensor:
    """Return the targets of the tissue loss, which keeps the embedding fit to learn new classes."""
    levels = brightness.clamp(min=0)
    white, cortex = levels[:, [T.WHITE]], levels[:, [T.CORTEX]]
    scanning = [
        torch.hypot(protocol.pixel_mm / 2, protocol.blur_mm).log() / 2,
        (protocol.noise + 0.01).log() / 4 + 0.75,
        protocol.ringing_motion_mm.sqrt(),
    ]
    # Contrasts, unlike brightness, do not depend on what else set the window.
    matter = (5 * _contrast(white, cortex)).clamp(-1.5, 1.5)
    others = _contrast(levels[:, _TARGET_TISSUES], (white + cortex) / 2)
    targets = torch.cat([matter, others, *(each.view(-1, 1) for each in scanning)], dim=1)
    return torch.where(protocol.content.view(-1, 1) == Content.HEAD, targets, torch.nan)


def _contrast(tissue: Tensor, reference: Tensor) -> Tensor:
    return (tissue - reference) / (tissue + reference + 0.02)
