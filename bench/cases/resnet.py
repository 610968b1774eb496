"""ResNet-18 up to its last feature map, on one picture, with random weights."""

from dataclasses import dataclass

import numpy as np
import onnx
from runner.case import Case, case_decorator
from runner.contest import Contest
from runner.native import Argument, Array

from .arrays import aligned, random, weights, zeros
from .model import Step, enter_model
from .onnx_peer import node, on_nhwc, onnx_peer
from .references import convolved, nhwc, windows

CASES: list[Case] = []
case = case_decorator(CASES, "models")
# The filter size and stride of each convolution kernel. All but the projection end in a ReLU.
CONVOLUTIONS = {
    "stem": (7, 2),
    "conv": (3, 1),
    "conv_stride2": (3, 2),
    "conv_residual": (3, 1),
    "projection": (1, 2),
}


@dataclass(frozen=True)
class Layer:
    kernel: str
    source: int  # an index of Network.values, as is `skip`
    skip: int | None = None
    parameters: tuple[Array, ...] = ()


class Network:
    """Draws the weights, and with them builds the reference values and the ONNX graph."""

    def __init__(self, picture: Array) -> None:
        self.values = [picture]  # in NCHW: the input, then each layer's output
        self.layers: list[Layer] = []
        self.nodes: list[onnx.NodeProto] = [node("Identity", "A", "x0")]
        self.constants: dict[str, Array] = {}
        x = self.max_pool(self.conv("stem", 0, 64))
        for channels in 64, 64, 128, 128, 256, 256, 512, 512:
            is_wider = channels > self.values[x].shape[1]
            skip = self.conv("projection", x, channels) if is_wider else x
            inner = self.conv("conv_stride2" if is_wider else "conv", x, channels)
            x = self.conv("conv_residual", inner, channels, skip)
        self.nodes.append(node("Identity", f"x{x}", "Z"))

    def max_pool(self, source: int) -> int:
        i = len(self.values)
        self.layers.append(Layer("max_pool", source))
        self.values.append(windows(self.values[source], 3, 2, 1, -np.inf).max((4, 5)))
        window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
        self.nodes.append(node("MaxPool", f"x{source}", f"x{i}", **window))
        return i

    def conv(self, kernel: str, source: int, channels: int, skip: int | None = None) -> int:
        i, x, (size, stride) = len(self.values), self.values[source], CONVOLUTIONS[kernel]
        w, b, has_relu = weights(channels, x.shape[1], size, size), random(channels), size > 1
        self.layers.append(Layer(kernel, source, skip, (w, b)))
        y = convolved(x, w, stride, size // 2) + b[:, None, None]
        y += self.values[skip] if skip else 0
        self.values.append(np.maximum(y, 0) if has_relu else y)
        self.constants |= {f"w{i}": w, f"b{i}": b}
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2}
        self.nodes += [
            node("Conv", f"x{source} w{i} b{i}", f"c{i}", **window),
            node("Add", f"c{i} x{skip}", f"s{i}") if skip else node("Identity", f"c{i}", f"s{i}"),
            node("Relu" if has_relu else "Identity", f"s{i}", f"x{i}"),
        ]
        return i


def enter_resnet(contest: Contest, layout: str) -> None:
    network, is_nhwc = Network(random(1, 3, 224, 224)), layout == "nhwc"
    values = [nhwc(x) if is_nhwc else x for x in network.values]
    buffers = [aligned(values[0]), *(zeros(*x.shape) for x in values[1:])]
    steps: list[Step] = []
    for layer, output in zip(network.layers, buffers[1:], strict=True):
        arguments: list[Argument] = [buffers[layer.source]]
        if layer.parameters:
            w, b = layer.parameters
            arguments += [aligned(w.transpose(2, 3, 1, 0)) if is_nhwc else w, b]
        if layer.skip:
            arguments.append(buffers[layer.skip])
        steps.append((layer.kernel, [*arguments, output]))
    contest.expect(buffers[-1], values[-1])
    enter_model(contest, f"resnet_{layout}.te", steps)
    nodes, (first, last) = (
        (on_nhwc(*network.nodes), ("X", "Y")) if is_nhwc else (network.nodes, ("A", "Z"))
    )
    onnx_peer(contest, nodes, {first: buffers[0]}, network.constants, {last: buffers[-1]})


@case
def resnet18_nchw(contest: Contest) -> None:
    enter_resnet(contest, "nchw")


@case
def resnet18_nhwc(contest: Contest) -> None:
    enter_resnet(contest, "nhwc")
