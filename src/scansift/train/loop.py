"""The training loop. Each step has its own seed, so a resumed run equals an unbroken one."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from timm.optim.muon import Muon
from torch import Tensor
from torch.overrides import TorchFunctionMode

from scansift.atomic import atomic_write
from scansift.errors import ScansiftError
from scansift.papers.triplet import class_gap
from scansift.recipe import DECAY, DECAY_STEPS, Loss, Training
from scansift.train.batch import Batch
from scansift.train.losses import total_loss
from scansift.train.networks import Network, Outputs

CHECKPOINT_EVERY_S = 30
WARM_UP = 0.08
WEIGHT_DECAY = 0.03
LAST_LAYER_FACTOR = 2  # On their rate under Muon, since they start from nothing.
# An embedding has collapsed once its classes have lain within this share of the margin so long.
COLLAPSED_GAP, COLLAPSED_STEPS = 0.25, 25


class TrainingError(ScansiftError):
    """Training diverged or collapsed, so these settings give a useless network."""


def learning_rate(settings: Training, step: int) -> float:
    """Return the rate at a step, counted from 0."""
    if settings.schedule == "exponential":
        return settings.learning_rate * DECAY ** (step // DECAY_STEPS)
    if settings.schedule == "one-cycle":
        done = (step + 0.5) / settings.steps
        return settings.learning_rate * min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2)
    return settings.learning_rate


def fit(
    network: Network,
    sampler: Callable[[int], Batch],
    settings: Training,
    loss: Loss,
    checkpoint: Path,
    on_step: Callable[[int], None],
) -> None:
    """Train in place, from the checkpoint if there is one. It is removed by the caller.

    Raises:
        TrainingError: If the weights diverge, or a triplet embedding collapses.
    """
    optimizer, start, last_apart = _optimizer(network, settings), 0, 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu")
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        start, last_apart = state["steps"], state["last_apart"]
    network.train()
    saved = time.monotonic()
    for step in range(start, settings.steps):
        batch = sampler(step)
        embeddings = _step(network, optimizer, batch, loss, learning_rate(settings, step))
        if not (
            loss.triplet and class_gap(embeddings, batch.targets) < COLLAPSED_GAP * loss.margin
        ):
            last_apart = step
        elif step - last_apart >= COLLAPSED_STEPS:
            raise _collapse(step, loss)
        if time.monotonic() - saved >= CHECKPOINT_EVERY_S:
            state = {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
            with atomic_write(checkpoint) as temporary:
                torch.save(state | {"steps": step + 1, "last_apart": last_apart}, temporary)
            saved = time.monotonic()
        on_step(step + 1)
    if not all(each.isfinite().all() for each in network.parameters()):
        raise TrainingError("Training diverged. Lower the recipe's learning rate.")


def _collapse(step: int, loss: Loss) -> TrainingError:
    remedy = (
        "Check that the labels name scans that look different, or try another learning rate."
        if loss.warm_up
        else "Set loss.warm_up=true."
    )
    return TrainingError(
        f"The embedding has collapsed by step {step + 1}: slices of different classes lie less "
        f"than {COLLAPSED_GAP * loss.margin:g} apart, and the margin is {loss.margin:g}. {remedy}"
    )


def _optimizer(network: Network, settings: Training) -> torch.optim.Optimizer:
    weights = [each for each in network.parameters() if each.requires_grad]
    if settings.optimizer == "sgd":
        return torch.optim.SGD(weights, momentum=0.9, nesterov=True)
    if settings.optimizer == "adam":
        return torch.optim.Adam(weights)
    kernels = {"params": [each for each in weights if each.ndim == 4], "nesterov": True}
    last = [*network.classifier.parameters(), *network.tissues.parameters()]
    rest = [each for each in weights if each.ndim < 4 and all(each is not own for own in last)]
    others = {"params": rest, "use_fallback": True}
    new = {"params": last, "use_fallback": True, "factor": LAST_LAYER_FACTOR}
    return Muon([kernels, others, new], weight_decay=WEIGHT_DECAY, momentum=0.9, betas=(0.9, 0.999))


def _step(
    network: Network, optimizer: torch.optim.Optimizer, batch: Batch, loss: Loss, rate: float
) -> Tensor:
    """Learn from one batch, and return its embeddings."""
    images = batch.network_input().contiguous(memory_format=torch.channels_last)
    bfloat16 = _has_bfloat16(images.device)
    network.zero_grad()
    with torch.autocast(images.device.type, torch.bfloat16, enabled=bfloat16):
        outputs: Outputs = network(images, batch.context)
    torch.autograd.backward(total_loss(network, outputs, batch, loss))
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get("factor", 1)
    with nullcontext() if bfloat16 else _WithoutBfloat16():
        optimizer.step()
    return outputs.embedding.float()


def _has_bfloat16(device: torch.device) -> bool:
    """Say whether a device has native bfloat16. Emulating it is many times slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class _WithoutBfloat16(TorchFunctionMode):
    """Gives float32 to code that asks for bfloat16, as Muon does on any processor."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if kwargs and kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **(kwargs or {}))
