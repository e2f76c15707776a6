"""The trained network, run on ONNX Runtime."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scansift.errors import ScansiftError
from scansift.records import Floats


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
class Encoder:
    """Turns prepared slices into vectors. Its session starts on first use, on one thread."""

    onnx: bytes

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Encoder, (self.onnx,)

    def embed(self, images: NDArray[np.uint8], context: Floats) -> Floats:
        """Map slices (n, 2, size, size) and their context, shared or each one's, to (n, dims)."""
        return self._run(["embedding"], images, context)[0]

    def stages(self, images: Floats) -> list[Floats]:
        """Return each stage's maps (n, channels, h, w) for pictures (n, rows, columns) in 0..1."""
        pixels = np.full((len(images), 2, *images.shape[1:]), 128, np.uint8)
        pixels[:, 0] = images.clip(0, 1) * 255 + 0.5
        names = [each.name for each in self._session.get_outputs() if each.name != "embedding"]
        return self._run(names, pixels, np.zeros(self._session.get_inputs()[1].shape[1]))

    def _run(
        self, names: Sequence[str], images: NDArray[np.uint8], context: Floats
    ) -> list[Floats]:
        each_context = np.broadcast_to(context, (len(images), context.shape[-1]))
        inputs = {"images": centre(images.astype("f4")), "context": each_context.astype("f4")}
        options = runtime().RunOptions()
        options.only_execute_path_to_fetches = True
        outputs: list[Floats] = self._session.run(names, inputs, options)
        return outputs

    @cached_property
    def _session(self) -> Any:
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
