"""Load an exported encoder into a torch network, so that training can go on from it."""

import onnx
import torch
from onnx import numpy_helper

from scansift.errors import ScansiftError
from scansift.judge.encoder import Encoder
from scansift.train.networks import Network


def restore(network: Network, encoder: Encoder, rows: list[int] | None = None) -> None:
    """Give a network without batch normalisation the weights of an exported one.

    Args:
        rows: For each of the network's classes, the one in the encoder's classifier to start from.
    """
    try:
        _copy_weights(network, onnx.load_from_string(encoder.onnx).graph, rows)
    except (AttributeError, RuntimeError) as error:
        raise ScansiftError(
            "To start from scansift's own weights, leave the architecture in [network] as the "
            "recipe has it. Or else set network.weights=imagenet."
        ) from error


def _copy_weights(network: Network, graph: onnx.GraphProto, rows: list[int] | None) -> None:
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in values:
            levels, scales = values[node.input[0]], values[node.input[1]]
            values[node.output[0]] = (levels.T * scales).T  # Weights are stored symmetrically.
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            layer = network.get_submodule(_module_name(node.name))
            kept = rows if layer is network.classifier else slice(None)
            weight, bias = (torch.tensor(values[name][kept]) for name in node.input[1:])
            layer.load_state_dict({"weight": weight, "bias": bias})


def _module_name(node_name: str) -> str:
    """Read "/stages.1/stages.1.0/downsample/downsample.0/Conv", in which lists are named twice."""
    names = node_name.split("/")[1:-1]
    pairs = zip(names, [*names[1:], ""], strict=True)
    return ".".join(name for name, inner in pairs if not inner.startswith(f"{name}."))
