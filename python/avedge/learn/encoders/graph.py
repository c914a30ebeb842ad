"""A few helpers for writing ONNX graphs by hand."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

OPSET = 17
IR_VERSION = 8
END = np.iinfo(np.int64).max  # of a slice

Shape = list[int | str]


class Graph:
    """Collects nodes. An input is the name of an earlier result, or a value that becomes a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix  # of every name, so that one graph can stand inside another
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{self.prefix}n{len(self.nodes)}_{index}" for index in range(count)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        return self.exact(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def exact(self, array: NDArray[Any]) -> str:
        """A constant of the array's own type."""
        self.constants.append(numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}"))
        return self.constants[-1].name

    def windows(self, samples: str, length: int, hop: int, basis: NDArray[np.float64]) -> str:
        """Each window of the samples times `basis` [length, outputs]: a strided convolution, as [windows, outputs]."""
        batch = self("Reshape", samples, [1, 1, -1])
        product = self("Conv", batch, basis.T.reshape(-1, 1, length), strides=[hop])
        return self("Transpose", self("Squeeze", product, [0]))

    def power_spectrum(self, samples: str, window: NDArray[np.float64], hop: int, fft_size: int) -> str:
        """Spelt out as a product, because the STFT operator is slow and inexact at lengths such as 400."""
        angles = 2 * np.pi * np.outer(np.arange(len(window)), np.arange(fft_size // 2 + 1)) / fft_size
        parts = self.windows(samples, len(window), hop, window[:, None] * np.hstack([np.cos(angles), np.sin(angles)]))
        return self("Add", *self.several(2, "Split", self("Mul", parts, parts), axis=1))

    def taps(self, rows: str, stride: int = 1, dilation: int = 1) -> str:
        """Each row beside its two neighbours, which makes a convolution a product that runs in 8 bits."""
        padded = self("Pad", rows, [dilation, 0, dilation, 0])
        ends = [([tap * dilation], [(tap - 2) * dilation or END]) for tap in range(3)]
        return self("Concat", *(self("Slice", padded, start, end, [0], [stride]) for start, end in ends), axis=1)

    def dense(self, rows: str, matrix: NDArray[Any], bias: NDArray[Any], quantised: bool = True) -> str:
        if not quantised:
            return self("Gemm", rows, matrix, bias, transB=1)
        # Weights stop at 63: with more, x86 processors without VNNI overflow and would disagree with the rest.
        steps = np.abs(matrix).max(axis=1) / 63
        levels, step, zero = self.several(3, "DynamicQuantizeLinear", rows)
        product = self("MatMulInteger", levels, np.round(matrix.T / steps).astype(np.int8), zero)
        return self("Add", self("Mul", self("Cast", product, to=1), self("Mul", step, steps)), bias)

    def half(self, weights: ArrayLike) -> str:
        """A constant that is stored in 16 bits and used in 32."""
        return self("Cast", self.exact(np.asarray(weights, np.float16)), to=TensorProto.FLOAT)

    def finish(
        self, inputs: dict[str, Shape], outputs: dict[str, tuple[str, Shape]], metadata: dict[str, str] | None = None
    ) -> bytes:
        """The serialised graph. `outputs` gives, for each public name, the result that it stands for and its shape."""
        graph = helper.make_graph(
            self.nodes + [helper.make_node("Identity", [result], [name]) for name, (result, _) in outputs.items()],
            "avedge",
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, (_, shape) in outputs.items()],
            self.constants,
        )
        return serialised(graph, metadata or {})


def serialised(graph: onnx.GraphProto, metadata: dict[str, str]) -> bytes:
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
