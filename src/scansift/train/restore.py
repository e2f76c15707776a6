"""Load an exported encoder into a torch network, so that training can go on from it."""

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from scansift.judge.encoder import Encoder
from scansift.records import Floats
from scansift.train.networks import Network


def restore(network: Network, encoder: Encoder, classifier: Floats) -> None:
    """Give a network without batch normalisation the encoder's weights and a last layer.

    Args:
        classifier: Shape (dims + 1, classes), with the bias last.
    """
    graph = onnx.load_from_string(encoder.onnx).graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in values:
            levels, scales = values[node.input[0]], values[node.input[1]]
            values[node.output[0]] = (levels.T * scales).T  # Weights are stored symmetrically.
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            _fill(network.get_submodule(_module_name(node.name)), *map(values.get, node.input[1:]))
    _fill(network.classifier, classifier[:-1].T, classifier[-1])


def _module_name(node_name: str) -> str:
    """Read "/stages.1/stages.1.0/downsample/downsample.0/Conv", in which lists are named twice."""
    names = node_name.split("/")[1:-1]
    pairs = zip(names, [*names[1:], ""], strict=True)
    return ".".join(name for name, inner in pairs if not inner.startswith(f"{name}."))


def _fill(layer: nn.Module, weight: Floats | None, bias: Floats | None) -> None:
    tensors = (torch.from_numpy(np.array(each, np.float32)) for each in (weight, bias))
    layer.load_state_dict(dict(zip(("weight", "bias"), tensors, strict=True)))
