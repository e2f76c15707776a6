"""The networks that turn slices into features, run on ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScansiftError
from scansift.records import Floats

Images = NDArray[np.uint8]
"""Prepared slices, shaped (n, 2, size, size)."""


def runtime() -> Any:
    """Import ONNX Runtime with its telemetry, which is on by default, turned off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def centre(levels: Any) -> Any:
    """Centre an array or tensor of 8-bit levels on zero, which then stands for no change."""
    return (levels - 128) / 64


@dataclass(frozen=True)
class OnnxNetwork:
    """An ONNX file. Its session starts on first use, on one thread."""

    onnx: bytes

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.onnx,)

    def run(self, names: Sequence[str] | None, inputs: Mapping[str, Floats]) -> list[Floats]:
        """Return the outputs of those names, or all."""
        options = runtime().RunOptions()
        options.only_execute_path_to_fetches = True
        outputs: list[Floats] = self.session.run(names, inputs, options)
        return outputs

    @cached_property
    def session(self) -> Any:
        """ONNX Runtime's session for this network."""
        ort = runtime()
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1  # Scans, not layers, are spread over the cores.
        options.log_severity_level = 3
        wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
        providers = [name for name in wanted if name in ort.get_available_providers()]
        try:
            return ort.InferenceSession(self.onnx, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ScansiftError(f"The model's network cannot be loaded: {error}") from error


class Encoder(OnnxNetwork):
    """The network that was trained on scans."""

    def embed(self, images: Images, context: Floats) -> Floats:
        """Map slices and their context, shared or each one's, to vectors (n, dims)."""
        return self.run(["embedding"], _inputs(images, context))[0]

    def extract(self, images: Images, context: Floats) -> tuple[Floats, Floats]:
        """Return the vectors, and the mean and peak of every stage's channels (n, features)."""
        vectors, *stages = self.run(None, _inputs(images, context))
        channels = [maps.reshape(*maps.shape[:2], -1) for maps in stages]
        pooled = [pool(each, axis=2) for pool in (np.mean, np.max) for each in channels]
        return vectors, np.hstack(pooled)

    def stages(self, images: Floats) -> list[Floats]:
        """Return each stage's maps (n, channels, h, w) for pictures (n, rows, columns) in 0..1."""
        pixels = np.full((len(images), 2, *images.shape[1:]), 128, np.uint8)
        pixels[:, 0] = images.clip(0, 1) * 255 + 0.5
        names = [each.name for each in self.session.get_outputs() if each.name != "embedding"]
        return self.run(names, _inputs(pixels, np.zeros(self.session.get_inputs()[1].shape[1])))


class ImageNetEncoder(OnnxNetwork):
    """A network with ImageNet's weights. It keeps features that training on heads loses."""

    @property
    def width(self) -> int:
        """How many features it gives."""
        return self.extract(np.zeros((1, 1, 32, 32), np.uint8)).size

    def extract(self, images: Images) -> Floats:
        """Return its stages' pooled channels (n, features)."""
        return self.run(None, {"images": centre(images[:, :1].astype("f4"))})[0]


@dataclass(frozen=True)
class FeatureExtractor:
    """The two networks that give a slice's wide features. The papers' recipes have only one."""

    encoder: Encoder
    imagenet: ImageNetEncoder | None = None

    @property
    def imagenet_onnx(self) -> bytes:
        """The ImageNet network's file, which is empty if there is none."""
        return self.imagenet.onnx if self.imagenet else b""

    def extract(self, images: Images, context: Floats) -> tuple[Floats, Floats]:
        """Return the encoder's vectors (n, dims), and the wide features (n, features)."""
        vectors, pooled = self.encoder.extract(images, context)
        imagenet = [self.imagenet.extract(images)] if self.imagenet else []
        channels = np.hstack([pooled, *imagenet])
        each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
        # Channels have long tails, which the root draws in.
        rooted = np.sign(channels) * np.sqrt(np.abs(channels))
        return vectors, np.hstack([vectors, each_context, rooted], dtype=np.float32)


def _inputs(images: Images, context: Floats) -> dict[str, Floats]:
    each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
    return {"images": centre(images.astype("f4")), "context": each_context.astype("f4")}
