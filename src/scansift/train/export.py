"""Export torch networks to the ONNX files that users run."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from scansift.judge.encoder import Encoder, ImageNetEncoder, runtime
from scansift.train.batch import Batch
from scansift.train.networks import Network, PooledStages

# A layer's 8 bits span the mean range of so many slices. The widest range of all would be set by
# one odd slice, and leave few levels for the others.
RANGE_SLICES = 4


def export(network: Network, typical: Batch, *, int8: bool) -> Encoder:
    """Export for any number and size of slices. `typical` sets the ranges of 8-bit values."""
    inputs = {"images": typical.network_input().cpu(), "context": typical.context.cpu()}
    stages = [f"stage{number + 1}" for number in range(len(network.stages))]
    maps = {name: {0: "n", 2: f"{name}_h", 3: f"{name}_w"} for name in ("images", *stages)}
    axes = maps | {"context": {0: "n"}, "embedding": {0: "n"}}
    sample = {name: each[:2] for name, each in inputs.items()}
    with _exported(copy.deepcopy(network).cpu(), sample, ["embedding", *stages], axes) as path:
        if int8:
            _quantize(path, inputs)
        return Encoder(path.read_bytes())


def export_imagenet(backbone: str, size_px: int) -> ImageNetEncoder:
    """Export a timm network with its ImageNet weights, rounded to 8 bits to keep the file small."""
    sample = {"images": torch.zeros(2, 1, size_px, size_px)}
    axes = {"images": {0: "n", 2: "h", 3: "w"}, "features": {0: "n"}}
    with _exported(PooledStages(backbone), sample, ["features"], axes) as path:
        return ImageNetEncoder(_with_byte_weights(onnx.load(path)).SerializeToString())


def _with_byte_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store kernels as bytes and scales, which the runtime multiplies out once, as it loads."""
    graph = model.graph
    for kernel in [each for each in graph.initializer if len(each.dims) == 4]:
        name, values = kernel.name, numpy_helper.to_array(kernel)
        scales = np.abs(values).max(axis=(1, 2, 3), keepdims=True) / 127 + np.float32(1e-12)
        stored = {"bytes": np.round(values / scales).astype(np.int8), "scales": scales}
        graph.initializer.remove(kernel)
        graph.initializer.extend(
            numpy_helper.from_array(v, f"{name}.{k}") for k, v in stored.items()
        )
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.cast", f"{name}.scales"], [name]))
        cast = helper.make_node("Cast", [f"{name}.bytes"], [f"{name}.cast"], to=kernel.data_type)
        graph.node.insert(0, cast)
    return model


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
def _exported(
    module: torch.nn.Module,
    sample: dict[str, torch.Tensor],
    outputs: list[str],
    dynamic_axes: dict[str, dict[int, str]],
) -> Iterator[Path]:
    """Yield a temporary ONNX file. Meanwhile the exporters' advice, of no use to users, is off."""
    logging.disable(logging.WARNING)
    try:
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            path = Path(folder) / "network.onnx"
            torch.onnx.export(
                module.eval(),
                tuple(sample.values()),
                path,
                input_names=list(sample),
                output_names=outputs,
                dynamic_axes=dynamic_axes,
                opset_version=18,
                dynamo=False,  # The newer exporter writes source paths into the file.
            )
            yield path
    finally:
        logging.disable(logging.NOTSET)
