"""The network that turns slices into features and scores, run on ONNX Runtime."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScansiftError
from scansift.pickling import PickledAsFields
from scansift.recipe import Slicing
from scansift.records import Floats

Images = NDArray[np.uint8]
"""Prepared slices, shaped (n, 2, size, size)."""


class Outputs(NamedTuple):
    """Each slice's embedding, the features that it is classified by, and each label's logit."""

    embedding: Floats
    features: Floats
    scores: Floats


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
class Encoder(PickledAsFields):
    """A network in an ONNX file. Its session starts on first use, on one thread."""

    onnx: bytes

    early_exit = 0.99  # The probability at which half of a scan's slices are enough.

    def embed(self, images: Images, context: Floats) -> Floats:
        """Map slices and their context, shared or each one's, to vectors (n, dims)."""
        return self.run(["embedding"], images, context)[0]

    def classify(self, images: Images, context: Floats) -> Outputs:
        """Return all of the network's outputs for some slices."""
        return Outputs(*self.run(Outputs._fields, images, context))

    def run(self, names: Sequence[str], images: Images, context: Floats) -> list[Floats]:
        """Return the outputs of those names."""
        each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
        inputs = {"images": centre(images.astype("f4")), "context": each_context.astype("f4")}
        options = runtime().RunOptions()
        options.only_execute_path_to_fetches = True
        outputs: list[Floats] = self.session.run(names, inputs, options)
        return outputs

    def digest(self, slicing: Slicing) -> str:
        """Hash all that its outputs for a scan depend on."""
        return hashlib.sha256(self.onnx + msgspec.json.encode(slicing)).hexdigest()[:32]

    def members(self) -> Mapping[str, bytes]:
        """Return the files that a model keeps of it."""
        return {"encoder.onnx": self.onnx}

    @property
    def stage_names(self) -> list[str]:
        """The outputs that are maps. Only screening's network and earlier releases' have any."""
        return [each.name for each in self.session.get_outputs() if each.name.startswith("stage")]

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
