"""An ONNX graph being written. Weights go straight to a file, so only one matrix is in memory at a time."""

import math
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from proctor.models.hub import Weights

Bits = Literal[7, 8, 32]
Array = NDArray[Any]
Value = str
"""The name of a tensor in the graph."""

_CONTRIB = "com.microsoft"
_FUSED = {"FastGelu", "GroupQueryAttention", "MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu"}
_PAGE = 65_536  # weights that start on a page are mapped and not read, so processes share them
_INLINE_BYTES = 16_384
_MIXED_CHANNELS = 64


class Graph:
    """With weights of 7 or 8 `bits`, the large matrix products run in int8, in a quarter of the memory.

    With 7 they are twice as fast as floats: x86 has a quick instruction for signed weights, which overflows on larger
    ones. With 8 they are unsigned, a fifth slower than that, and half as far off.
    """

    def __init__(self, weights: Weights, data: BinaryIO, *, bits: Bits) -> None:
        self.weights, self._data, self._bits = weights, data, bits
        self._graph = onnx.GraphProto(name="model")
        self._names = (f"t{number}" for number in count())

    def input(self, name: str, kind: DTypeLike, *shape: int | str) -> Value:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, *values: Value) -> None:
        self._graph.output.extend(helper.make_tensor_value_info(it, onnx.TensorProto.FLOAT, None) for it in values)

    def op(self, kind: str, *inputs: Value | Array | None, **attributes: Any) -> Value:
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, outputs: int, kind: str, *inputs: Value | Array | None, **attributes: Any) -> list[Value]:
        """An operator with several outputs."""
        taken = [self.constant(it) if isinstance(it, np.ndarray) else it or "" for it in inputs]
        made = [next(self._names) for _ in range(outputs)]
        domain = _CONTRIB if kind in _FUSED else ""
        self._graph.node.append(helper.make_node(kind, taken, made, domain=domain, **attributes))
        return made

    def constant(self, array: Array) -> Value:
        name = next(self._names)
        if array.nbytes <= _INLINE_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        offset = self._data.seek(math.ceil(self._data.tell() / _PAGE) * _PAGE)
        self._data.write(np.ascontiguousarray(array).data)
        tensor = self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, value in {"location": Path(self._data.name).name, "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        return name

    def position(self, sequences: Value, place: int) -> Value:
        """Each sequence, cut down to one of its tokens."""
        return self.op("Gather", sequences, np.array([place]), axis=1)

    def lookup(self, table: str, tokens: Value) -> Value:
        """The tokens' rows of an embedding table. That is most of a model, so it is float16, and mapped, not read."""
        rows = self.op("Gather", self.weights.table(f"{table}.weight"), tokens)
        return self.op("Cast", rows, to=onnx.TensorProto.FLOAT)

    def layer_norm(self, x: Value, name: str, epsilon: float) -> Value:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.op("LayerNormalization", x, scale, shift, epsilon=epsilon)

    def linear(self, x: Value, *names: str, exact: bool = False) -> Value:
        """The checkpoint's linear layers of these names, with their outputs side by side."""
        matrix = np.concatenate([self.weights[f"{name}.weight"] for name in names])
        biases = [self.weights[f"{name}.bias"] for name in names if f"{name}.bias" in self.weights]
        return self.product(x, matrix, np.concatenate(biases) if biases else None, exact=exact)

    def product(self, x: Value, matrix: Array, bias: Array | None = None, *, exact: bool = False) -> Value:
        """`x @ matrix.T + bias`, for `x` of shape (sequences, tokens, channels)."""
        y = self.op("MatMul", x, matrix.T) if exact or self._bits == 32 else self._quantised(x, matrix)
        return y if bias is None else self.op("Add", y, bias)

    def save(self, file: Path) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)]
        file.write_bytes(helper.make_model(self._graph, opset_imports=opsets, ir_version=10).SerializeToString())

    def _quantised(self, x: Value, matrix: Array) -> Value:
        """A few of a transformer's channels are far larger than the rest, and would leave those no precision.

        So both sides are first turned by one rotation, which spreads such a channel over its neighbours and leaves the
        product as it was (QuaRot, arXiv 2404.00456). Each token is then scaled by itself, and so sways no other.
        """
        rotation = _hadamard(math.gcd(matrix.shape[1], _MIXED_CHANNELS))
        matrix = (matrix.reshape(-1, len(rotation)) @ rotation).reshape(matrix.shape)
        steps = np.maximum(np.abs(matrix).max(axis=1) / (2 ** (self._bits - 1) - 1), 1e-12)
        zero_point = np.array(0, np.int8) if self._bits == 7 else np.array(128, np.uint8)
        levels = (np.rint(matrix / steps[:, np.newaxis]) + zero_point).astype(zero_point.dtype)

        blocks = self.op("Reshape", x, np.array([-1, len(rotation)]))
        x = self.op("Reshape", self.op("MatMul", blocks, rotation), self.op("Shape", x))
        largest = self.op("Max", self.op("ReduceMax", self.op("Abs", x), np.array([-1])), np.array(1e-12, np.float32))
        step, zero = np.array(1 / 127, np.float32), np.array(128, np.uint8)
        x = self.op("QuantizeLinear", self.op("Div", x, largest), step, zero)
        return self.op("Mul", self.op("MatMulIntegerToFloat", x, levels.T, step, steps, zero, zero_point), largest)


def _hadamard(size: int) -> Array:
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / math.sqrt(2)
    return matrix
