"""From anatomy and a protocol to the picture that `prep` would make of the scan."""

import torch
from torch import Tensor

from scansift.prep.intensity import BLACK_QUANTILE, WHITE_QUANTILE
from scansift.prep.series import change
from scansift.train.rng import BatchRng, apply_to, blur, quantiles, resample
from scansift.train.simulate.anatomy import Section
from scansift.train.simulate.protocol import ScanProtocol
from scansift.train.simulate.tissues import DISEASE, OUTSIDE, T


def scan(section: Section, protocol: ScanProtocol, draw: BatchRng) -> tuple[Tensor, Tensor]:
    """Return images (n, 2, size, size) as a `Batch` holds them, and tissues' brightness in them."""
    px_mm = section.side_mm / draw.size_px
    ringing_px = protocol.ringing_motion_mm / px_mm
    volumes, void, air = _excite(section, protocol, draw)
    volumes = apply_to(ringing_px > 0, _shake, volumes, ringing_px)
    volumes = _disturb(volumes, section, protocol, px_mm, draw)
    volumes = _acquire(volumes, void, protocol, px_mm, draw)
    volumes = _process(volumes, air, section, protocol, draw)
    black, white = _window(volumes, protocol, draw)
    first, second = ((volumes - black) / (white - black)).chunk(2, dim=1)
    # Some scans are kept in 8 bits and others are not, whatever their class.
    levels = torch.where(draw.bernoulli(0.4), draw.uniform(70, 255), 4096)
    first, second = ((each * levels).round() / levels for each in (first, second))
    grey = apply_to(protocol.rainbow, _rainbow, first.clamp(0, 1))
    images = torch.cat([grey, change(first, second) * protocol.series], dim=1)
    signal = protocol.first - protocol.second * protocol.subtracted.view(-1, 1)
    return images, (signal - black.view(-1, 1)) / (white - black).view(-1, 1)


def _rainbow(grey: Tensor, draw: BatchRng) -> Tensor:
    """Return the brightness of a colour map that runs from blue through green to red."""
    hue = 4 * (grey * draw.uniform(0.7, 1.5)).clamp(max=draw.uniform(0.85, 1))
    blue, green, red = ((1.5 - (hue - peak).abs()).clamp(0, 1) for peak in (1, 2, 3))
    return (0.299 * red + 0.587 * green + 0.114 * blue) / 0.89 * (grey > 0.02)


def _excite(section: Section, protocol: ScanProtocol, draw: BatchRng) -> tuple[Tensor, ...]:
    """Return both volumes' signal, and each pixel's share of signal void and of air."""

    def render(table: Tensor) -> Tensor:
        return table.gather(1, index).view(section.tissue.shape).mean(1, keepdim=True)

    def share(*kinds: T) -> Tensor:
        table = torch.tensor([float(each in kinds) for each in T], device=draw.device)
        return render(table.expand(draw.count, -1))

    index = section.tissue.flatten(1).long()
    first, second = render(protocol.first), render(protocol.second)
    white = share(T.WHITE, T.DEEP_VEIN)
    first = first * (white * protocol.first_fibres * section.fibres).exp()
    other_fibres = section.fibres.flip(-1, -2) * 0.7 + draw.field(20) * 0.7
    second = second * (white * protocol.second_fibres * other_fibres).exp()
    # The maps draw as one flat tissue what in life is uneven, or a mix of several.
    unevenness = 1 + share(*OUTSIDE, *DISEASE) * draw.uniform(1, 5)
    mottle = protocol.texture * (section.texture * unevenness + white * draw.field(6))
    volumes = torch.cat([first, second], dim=1) * mottle.clamp(max=1).exp()
    pattern = draw.field(4) * draw.uniform(0.3, 1) + draw.field(18) * draw.uniform() ** 2
    return volumes + protocol.pattern * pattern, share(T.AIR, T.BONE), share(T.AIR)


def _shake(volumes: Tensor, motion_px: Tensor, draw: BatchRng) -> Tensor:
    """Acquire runs of k-space's outer lines with the head in another place."""
    sideways = draw.bernoulli(0.5)
    cycles = torch.fft.rfftfreq(draw.size_px, device=draw.device)
    runs = draw.field(40)[:, :, :1, : len(cycles)].round() * (cycles > draw.uniform(0.03, 0.15))
    spectrum = torch.fft.rfft(torch.where(sideways, volumes.mT, volumes))
    angles = 2 * torch.pi * cycles * runs * motion_px
    shaken: Tensor = torch.fft.irfft(spectrum * (1j * angles).exp(), draw.size_px)
    return torch.where(sideways, shaken.mT, shaken)


def _disturb(
    volumes: Tensor, section: Section, protocol: ScanProtocol, px_mm: Tensor, draw: BatchRng
) -> Tensor:
    """Coil shading, dropout near air, a ghost, and motion between the volumes."""
    down, across = draw.coordinates()
    rim = (down**2 + across**2).clamp(max=1.2) - 0.4
    shading = protocol.bias * (0.7 * draw.field(3) + draw.uniform(-1.2, 3) * rim)
    # Where echo-planar images are squeezed, by air or by the skull's base, their signal piles up.
    surface = 4 * section.cavity * (1 - section.cavity)
    squeezed = section.sinus * draw.field(14) + surface * (draw.field(9) - 0.8).clamp(0, 0.8)
    shading = shading + protocol.distortion_mm * 0.25 * squeezed
    volumes = volumes * (shading - protocol.dropout * 6 * section.sinus**1.5).exp()
    half = draw.size_px // 2
    ghost = torch.where(draw.bernoulli(0.5), volumes.roll(half, -2), volumes.roll(half // 4, -1))
    first, second = (volumes + protocol.ghost * ghost).chunk(2, dim=1)
    shift = protocol.motion_mm / px_mm * 2 / draw.size_px
    turn = shift * draw.normal()
    rows = down + shift * draw.normal() + turn * across
    columns = across + shift * draw.normal(0.5) - turn * down
    return torch.cat([first, resample(second, rows, columns)], dim=1)


def _acquire(
    volumes: Tensor, void: Tensor, protocol: ScanProtocol, px_mm: Tensor, draw: BatchRng
) -> Tensor:
    """Sample on the scanner's own grid, add noise there, and enlarge again as `prep` does."""
    step_px = (protocol.pixel_mm / px_mm).clamp(min=1)
    smooth_px, softness = protocol.blur_mm / px_mm, draw.uniform(0.2, 0.45)
    volumes = blur(volumes, *[torch.hypot(softness * step_px, smooth_px)] * 2)
    down, across = draw.coordinates()
    grid = (down + 1) * step_px - 1, (across + 1) * step_px - 1
    volumes, void = resample(torch.cat([volumes, void], dim=1), *grid).tensor_split([2], dim=1)
    grain = smooth_px / step_px * draw.uniform(0.2, 0.8) + draw.uniform(0, 0.5)
    noise = blur(volumes.repeat(1, 2, 1, 1).normal_(), grain, grain)
    level = torch.where(protocol.counting_noise.bool(), (volumes.abs() + 0.02).sqrt(), 1)
    noise = noise / noise[:, :1, ::3, ::3].std(dim=(2, 3), keepdim=True)
    # A fit is noisy where its scan is faint, and is not made where that is fainter still.
    source, is_fitted = volumes[:, 1:], protocol.fitted_above > 0
    kept = (source + 0.07 * noise[:, 1:2] > protocol.fitted_above) | ~is_fitted
    level = level * protocol.noise / source.clamp(0.25, 1) ** is_fitted.float()
    real = volumes + level * noise[:, :2] + protocol.static * void * noise[:, 2:]
    magnitude = torch.hypot(real, level * noise[:, 2:] * draw.uniform(0, 1.6))
    volumes = torch.lerp(magnitude, real, protocol.signed) * kept
    volumes = apply_to(protocol.wrapped, lambda phase, _: (phase + 1) % 2 - 1, volumes)
    return resample(volumes, (down + 1) / step_px - 1, (across + 1) / step_px - 1)


def _process(
    volumes: Tensor, air: Tensor, section: Section, protocol: ScanProtocol, draw: BatchRng
) -> Tensor:
    """What is done to a scan afterwards: filters, masks and a cropped field of view."""
    volumes = volumes - protocol.subtracted * volumes[:, 1:]
    volumes = volumes * (volumes.abs() >= protocol.threshold)
    volumes = torch.where(protocol.threshold < 0, volumes.clamp(min=0), volumes)
    edge = section.cavity + draw.field(12) * draw.uniform(0, 0.05) - draw.uniform(0.25, 0.95)
    brain = (edge * 12 + 0.5).clamp(0, 1) * (section.cavity > 0.05)
    margin_px = draw.uniform(0.4, 2.5)
    head = (blur(1 - air, margin_px, margin_px) > 0.1).float()
    kept = torch.where(protocol.stripped > 0, brain, head.maximum(1 - protocol.masked))
    for line in draw.coordinates():
        reach = draw.uniform(0.55, 1) + draw.bernoulli(0.88)
        kept = kept * ((line - draw.normal(0.1)).abs() < reach)
    return volumes * kept


def _window(volumes: Tensor, protocol: ScanProtocol, draw: BatchRng) -> tuple[Tensor, Tensor]:
    """Return black and white. A slice's quantiles only approach its volume's, so they vary."""
    black, white = quantiles(volumes, BLACK_QUANTILE, (1 + WHITE_QUANTILE) / 2)
    spread = torch.where(draw.bernoulli(0.88), draw.uniform(0.9, 1.2), draw.uniform(0.8, 1.6))
    span = (white - black).clamp(min=1e-3) * spread
    black = black + span * draw.uniform(-0.12, 0.15) * draw.bernoulli(0.12)
    is_free = protocol.white == 0
    return black.where(is_free, protocol.black), (black + span).where(is_free, protocol.white)
