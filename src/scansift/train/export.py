"""Export a torch network to the ONNX file that users run."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnx
import torch

from scansift.judge.encoder import Encoder, Outputs, runtime
from scansift.train.batch import Batch
from scansift.train.networks import Network

# A layer's 8 bits span the mean range of so many slices. The widest range of all would be set by
# one odd slice, and leave few levels for the others.
RANGE_SLICES = 4


def export(network: Network, typical: Batch, *, int8: bool) -> Encoder:
    """Export for any number of slices. `typical` sets the ranges of 8-bit values."""
    inputs = {"images": typical.network_input().cpu(), "context": typical.context.cpu()}
    with _without_advice(), TemporaryDirectory() as folder:
        path = Path(folder) / "network.onnx"
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(each[:2] for each in inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(Outputs._fields),
            dynamic_axes={name: {0: "n"} for name in (*inputs, *Outputs._fields)},
            opset_version=18,
            dynamo=False,  # The newer exporter writes source paths into the file.
        )
        if int8:
            _quantize(path, inputs)
        return Encoder(path.read_bytes())


def _quantize(path: Path, inputs: dict[str, torch.Tensor]) -> None:
    runtime()
    from onnxruntime.quantization import QuantType, quantize_static

    # Only the ResNet's layers, whose names are nested, bear 8 bits.
    graph = onnx.load(path).graph
    chunks = (
        {name: each[start : start + RANGE_SLICES].numpy() for name, each in inputs.items()}
        for start in range(0, len(inputs["images"]), RANGE_SLICES)
    )
    quantize_static(
        path,
        path,
        SimpleNamespace(get_next=lambda: next(chunks, None)),
        op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
        nodes_to_exclude=[node.name for node in graph.node if node.name.count("/") == 1],
        per_channel=True,
        reduce_range=True,  # Full 8-bit weights overflow on processors without VNNI.
        activation_type=QuantType.QUInt8,
        extra_options={"CalibMovingAverage": True},
    )


@contextmanager
def _without_advice() -> Iterator[None]:
    """Silence the exporters' warnings, which are of no use to users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
