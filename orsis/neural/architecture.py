"""MobileNetV3-Large (Howard et al., 2019) down to a sixteenth of the patch's size, and its graph in ONNX."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ARCHITECTURE = "mobilenetv3-large"


class Convolution(NamedTuple):
    """With its batch normalisation folded in. The names are those of timm's weights."""

    name: str
    norm: str  # empty where it has a bias instead
    shape: tuple[int, int, int, int]  # outputs, inputs, rows, columns; one input means that channels stay apart
    stride: int = 1


class Block(NamedTuple):
    """An inverted residual block."""

    name: str
    inputs: int
    expanded: int
    outputs: int
    side: int = 3
    stride: int = 1
    squeezed: int = 0  # channels of its squeeze-and-excitation
    hard_swish: bool = False
    pooled: bool = False  # its expanded channels are features

    @property
    def convolutions(self) -> list[Convolution]:
        name, wide, narrow = f"blocks.{self.name}.", self.expanded, self.squeezed
        squeeze = [
            Convolution(name + "se.conv_reduce", "", (narrow, wide, 1, 1)),
            Convolution(name + "se.conv_expand", "", (wide, narrow, 1, 1)),
        ]
        steps = [
            Convolution(name + "conv_pw", name + "bn1", (wide, self.inputs, 1, 1)),
            Convolution(name + "conv_dw", name + "bn2", (wide, 1, self.side, self.side), self.stride),
            *(squeeze if narrow else ()),
            Convolution(name + "conv_pwl", name + "bn3", (self.outputs, wide, 1, 1)),
        ]
        return steps if self.outputs else steps[:1]


STEM = (
    Convolution("conv_stem", "bn1", (16, 1, 3, 3), 2),
    Convolution("blocks.0.0.conv_dw", "blocks.0.0.bn1", (16, 1, 3, 3)),
    Convolution("blocks.0.0.conv_pw", "blocks.0.0.bn2", (16, 16, 1, 1)),
)
BLOCKS = (
    Block("1.0", 16, 64, 24, stride=2),
    Block("1.1", 24, 72, 24),
    Block("2.0", 24, 72, 40, side=5, stride=2, squeezed=24, pooled=True),
    Block("2.1", 40, 120, 40, side=5, squeezed=32),
    Block("2.2", 40, 120, 40, side=5, squeezed=32),
    Block("3.0", 40, 240, 80, stride=2, hard_swish=True, pooled=True),
    Block("3.1", 80, 200, 80, hard_swish=True),
    Block("3.2", 80, 184, 80, hard_swish=True),
    Block("3.3", 80, 184, 80, hard_swish=True),
    Block("4.0", 80, 480, 112, squeezed=120, hard_swish=True),
    Block("4.1", 112, 672, 112, squeezed=168, hard_swish=True),
    Block("5.0", 112, 672, 0, hard_swish=True, pooled=True),
)
CONVOLUTIONS = (*STEM, *(convolution for block in BLOCKS for convolution in block.convolutions))
PARAMETERS = sum(math.prod(each.shape) + each.shape[0] for each in CONVOLUTIONS)


def _layers(parameters: NDArray[np.float32]) -> Iterator[tuple[Convolution, NDArray[np.float32], NDArray[np.float32]]]:
    """Each convolution with its weights and its biases."""
    for each in CONVOLUTIONS:
        size = math.prod(each.shape)
        weights, biases, parameters = np.split(parameters, [size, size + each.shape[0]])
        yield each, weights.reshape(each.shape), biases


def onnx_model(parameters: NDArray[np.float32], side_px: int) -> bytes:
    """It takes a grey square called `patch`, and gives the maps of the `pooled` blocks."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []
    maps, layers = [], _layers(parameters)

    def node(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [name := f"value {len(nodes)}"], **attributes))
        return name

    def convolved(source: str) -> str:
        each, weights, biases = next(layers)
        names, (outputs, inputs, side, _) = (f"{each.name}.weight", f"{each.name}.bias"), each.shape
        constants.extend(map(numpy_helper.from_array, (weights, biases), names))
        groups = outputs if inputs == 1 and source != "patch" else 1
        return node("Conv", source, *names, strides=[each.stride] * 2, pads=[side // 2] * 4, group=groups)

    value = node("HardSwish", convolved("patch"))
    value = node("Add", value, convolved(node("Relu", convolved(value))))
    for block in BLOCKS:
        activation = "HardSwish" if block.hard_swish else "Relu"
        wide = node(activation, convolved(value))
        if block.pooled:
            maps.append(helper.make_tensor_value_info(wide, TensorProto.FLOAT, None))
        if not block.outputs:
            break
        wide = node(activation, convolved(wide))
        if block.squeezed:
            gates = convolved(node("Relu", convolved(node("GlobalAveragePool", wide))))
            wide = node("Mul", wide, node("HardSigmoid", gates, alpha=1 / 6, beta=0.5))
        narrow = convolved(wide)
        value = node("Add", value, narrow) if block.inputs == block.outputs else narrow
    patch = helper.make_tensor_value_info("patch", TensorProto.FLOAT, [1, 1, side_px, side_px])
    graph = helper.make_graph(nodes, ARCHITECTURE, [patch], maps, constants)
    return bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8).SerializeToString()
    )
