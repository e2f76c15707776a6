"""Read models of formats 1 and 2. Those of format 2 judge as they did, and can still be taught."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scansift.judge.arrays import (
    Arrays,
    content_hash,
    linear,
    log_softmax,
    pack_arrays,
    to_arrays,
    unpack_arrays,
)
from scansift.judge.encoder import Encoder, Images, Outputs, centre
from scansift.judge.weighing import Weighing
from scansift.recipe import Slicing
from scansift.records import Floats

HEAD, IMAGENET = "head.npz", "generalist.onnx"

_PRIOR_WEIGHT, _LOWEST_PRIOR = 0.8, -12.0
_LESSON_WEIGHTS = (0.63, 2.7, 7.04, -4.75, -4.13, 0, -0.47 + np.log(1.5))
_RETIRED_SETTINGS = {
    "network": ("from_shipped", "generalist"),
    "simulation": ("later_steps", "later_rate", "kept"),
    "classes": ("units", "steps", "simulated", "real_share"),
}


@dataclass(frozen=True)
class TwoNetworks(Encoder):
    """An encoder, an ImageNet network beside it, and a small head on the features of both.

    Attributes:
        imagenet: An ONNX file, or nothing.
        head: Its arrays, packed.
    """

    imagenet: bytes
    head: bytes

    early_exit = 0.9

    def classify(self, images: Images, context: Floats) -> Outputs:
        """Correct the encoder's last layer by one hidden layer on all the pooled channels."""
        vectors, *stages = self.run(["embedding", *self.stage_names], images, context)
        channels = [maps.reshape(*maps.shape[:2], -1) for maps in stages]
        pooled = [pool(each, axis=2) for pool in (np.mean, np.max) for each in channels]
        if self.imagenet:
            grey = centre(images[:, :1].astype("f4"))
            pooled += self._imagenet.session.run(None, {"images": grey})
        rooted = np.sign(np.hstack(pooled)) * np.sqrt(np.abs(np.hstack(pooled)))
        each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
        features = np.hstack([vectors, each_context, rooted], dtype=np.float32)
        head = self._head
        logits = linear(head["prior"], vectors)
        lags = np.maximum(logits - logits.max(axis=-1, keepdims=True), _LOWEST_PRIOR)
        units = np.maximum(linear(head["hidden"], linear(head["projection"], features)), 0)
        scores = log_softmax(_PRIOR_WEIGHT * lags + linear(head["output"], units))
        return Outputs(vectors, features, scores)

    def digest(self, slicing: Slicing) -> str:
        """Give the hash under which results folders have its readings."""
        encoder = f"{super().digest(slicing)} {len(self._head['projection']) - 1}"
        return content_hash(encoder.encode(), self.imagenet, *self._head.values())

    def members(self) -> Mapping[str, bytes]:
        """Return the files that a model keeps of it."""
        return {**super().members(), IMAGENET: self.imagenet, HEAD: self.head}

    @cached_property
    def _imagenet(self) -> Encoder:
        return Encoder(self.imagenet)

    @cached_property
    def _head(self) -> Arrays:
        return unpack_arrays(self.head)


def upgrade(recipe: dict[str, Any], members: dict[str, bytes], arrays: Arrays) -> None:
    """Bring a file's parts to format 3, in place."""
    for section, names in _RETIRED_SETTINGS.items():
        recipe[section] = {k: v for k, v in recipe.get(section, {}).items() if k not in names}
    if "head.labels" in arrays:
        own = [name for name in arrays if name.startswith("head.")]
        members[HEAD] = pack_arrays({name.removeprefix("head."): arrays[name] for name in own})
        arrays["trained"] = arrays["head.labels"]
        arrays |= to_arrays(Weighing.textbook(arrays["calibration.trusted"]), "weighing.")
    if "lessons.detectors" in arrays:
        arrays["lessons.weights"] = np.array(_LESSON_WEIGHTS)


def encoder_of(members: Mapping[str, bytes]) -> Encoder:
    """Return a model file's network, which is today's kind unless it has a head beside it."""
    if HEAD in members:
        return TwoNetworks(members["encoder.onnx"], members.get(IMAGENET, b""), members[HEAD])
    return Encoder(members["encoder.onnx"])
