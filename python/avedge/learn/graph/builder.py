"""A graph under construction, and its values, which numpy treats as arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 17
IR_VERSION = 8
END = np.iinfo(np.int64).max  # of a slice
TRACED: dict[Any, Callable[..., Any]] = {}  # for each numpy function or primitive, what records it in a graph

Shape = Sequence[int | str | None]


class Graph:
    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix  # of every name, so that it can stand inside another graph
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._count = 0

    def __call__(
        self, operator: str, *inputs: Any, dtype: DTypeLike | None = None, ndim: int | None = None, **attributes: Any
    ) -> "Tensor":
        """The result has the type and rank of the first input, unless they are given."""
        (result,) = self.several(1, operator, *inputs, **attributes)
        return Tensor(self, result.name, dtype or result.dtype, result.ndim if ndim is None else ndim)

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list["Tensor"]:
        """Inputs that are no tensors become constants, in 32 bits if they are real. None omits an optional one."""
        values = [
            each if each is None or isinstance(each, Tensor) else self._single(np.asarray(each)) for each in inputs
        ]
        names = [self._name() for _ in range(count)]
        self.nodes.append(
            helper.make_node(operator, ["" if each is None else each.name for each in values], names, **attributes)
        )
        assert values[0] is not None
        return [Tensor(self, name, values[0].dtype, values[0].ndim) for name in names]

    def tensor(self, value: Any, dtype: DTypeLike | None = None) -> "Tensor":
        """An array is stored in its own type and cast when the graph is loaded, which keeps the file small."""
        if not isinstance(value, Tensor):
            array = np.asarray(value, None if np.ndim(value) else dtype)
            self.constants.append(numpy_helper.from_array(array, name := self._name()))
            value = Tensor(self, name, array.dtype, array.ndim)
        return value.astype(dtype or value.dtype)

    def integers(self, *values: Any) -> "Tensor":
        """A row of whole numbers, some of which may be known only when the graph runs."""
        if not any(isinstance(value, Tensor) for value in values):
            return self.tensor(np.array(values, np.int64))
        return self("Concat", *(self("Reshape", self.tensor(value, np.int64), [1], ndim=1) for value in values), axis=0)

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> "Tensor":
        tensor = Tensor(self, name, dtype, len(shape))
        self._inputs.append(tensor.declared(shape))
        return tensor

    def scan(
        self,
        step: Callable[..., Sequence["Tensor"]],
        states: Sequence["Tensor"],
        rows: Sequence["Tensor"],
        *,
        backwards: bool = False,
    ) -> list["Tensor"]:
        """Calls `step(*states, *row)` for each row. It gives the next states, then anything to stack; so does this."""
        inputs = [
            Tensor(self, self._name(), each.dtype, each.ndim - (place >= len(states)))
            for place, each in enumerate([*states, *rows])
        ]
        body, results = self._body(lambda: step(*inputs), inputs)
        directions = {
            "scan_input_directions": [1] * len(rows),
            "scan_output_directions": [1] * (len(results) - len(states)),
        }
        outputs = self.several(
            len(results),
            "Scan",
            *states,
            *rows,
            body=body,
            num_scan_inputs=len(rows),
            **(directions if backwards else {}),
        )
        return [
            Tensor(self, output.name, result.dtype, result.ndim + (place >= len(states)))
            for place, (output, result) in enumerate(zip(outputs, results, strict=True))
        ]

    def only_if(
        self, condition: "Tensor", compute: Callable[[], Mapping[str, "Tensor"]], shapes: Mapping[str, Shape]
    ) -> dict[str, "Tensor"]:
        """Computed only under the condition. Otherwise the results are zeros, with 0 for each named size."""
        then, results = self._body(lambda: [*map(compute().__getitem__, shapes)])
        sizes = [[size if isinstance(size, int) else 0 for size in shape] for shape in shapes.values()]
        otherwise, _ = self._body(
            lambda: [self.tensor(np.zeros(size, each.dtype)) for size, each in zip(sizes, results, strict=True)]
        )
        for declared, result, shape in zip(otherwise.output, results, shapes.values(), strict=True):
            declared.type.CopyFrom(result.declared(shape).type)
        outputs = self.several(len(shapes), "If", condition, then_branch=then, else_branch=otherwise)
        return {
            key: Tensor(self, output.name, each.dtype, each.ndim)
            for key, output, each in zip(shapes, outputs, results, strict=True)
        }

    def inline(self, content: bytes, argument: "Tensor") -> list["Tensor"]:
        """The float32 outputs of another graph, which has one input."""
        inner = onnx.compose.add_prefix_graph(onnx.load_from_string(content).graph, f"{self._name()}_")
        self.nodes += [helper.make_node("Identity", [argument.name], [inner.input[0].name]), *inner.node]
        self.constants += inner.initializer
        return [
            Tensor(self, output.name, np.float32, len(output.type.tensor_type.shape.dim)) for output in inner.output
        ]

    def finish(self, outputs: Mapping[str, tuple["Tensor", Shape]], metadata: dict[str, str] | None = None) -> bytes:
        nodes = self.nodes + [helper.make_node("Identity", [each.name], [name]) for name, (each, _) in outputs.items()]
        declared = [
            Tensor(self, name, each.dtype, each.ndim).declared(shape) for name, (each, shape) in outputs.items()
        ]
        graph = helper.make_graph(nodes, "avedge", self._inputs, declared, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        helper.set_model_props(model, metadata or {})
        return bytes(model.SerializeToString())

    def _name(self) -> str:
        self._count += 1
        return f"{self.prefix}n{self._count}"

    def _single(self, array: np.ndarray) -> "Tensor":
        return self.tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)

    def _body(
        self, compute: Callable[[], Sequence["Tensor"]], inputs: Sequence["Tensor"] = ()
    ) -> tuple[onnx.GraphProto, list["Tensor"]]:
        outer, self.nodes = self.nodes, []
        results = [self("Identity", result) for result in compute()]
        inner, self.nodes = self.nodes, outer
        # Ranks are declared because onnxruntime before 1.24 refuses to run a Scan without them.
        ends = [[each.declared([None] * each.ndim) for each in group] for group in (inputs, results)]
        return helper.make_graph(inner, self._name(), ends[0], ends[1]), results


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **options: TRACED[function](self.graph, self, *arguments, **options)


class Tensor(NDArrayOperatorsMixin):
    """Its type and rank are known while the graph is built; its sizes and values only when that runs."""

    def __init__(self, graph: Graph, name: str, dtype: DTypeLike, ndim: int) -> None:
        self.graph, self.name, self.dtype, self.ndim = graph, name, np.dtype(dtype), ndim

    sum, mean, std, any, argmax = map(_method, (np.sum, np.mean, np.std, np.any, np.argmax))
    min, max, __getitem__ = map(_method, (np.min, np.max, np.ndarray.__getitem__))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Any:
        return TRACED[ufunc](self.graph, *inputs)

    def __array_function__(self, function: Any, types: object, arguments: Any, options: Any) -> Any:
        return TRACED[function](self.graph, *arguments, **options)

    def __bool__(self) -> bool:
        raise TypeError("traced code must not branch on a value; use np.where")

    @property
    def shape(self) -> Any:
        return self.graph("Shape", self, dtype=np.int64, ndim=1)

    @property
    def T(self) -> "Tensor":
        return self.transpose(*reversed(range(self.ndim)))

    def transpose(self, *order: int) -> "Tensor":
        return self.graph("Transpose", self, perm=order)

    def reshape(self, *shape: Any) -> "Tensor":
        return self.graph("Reshape", self, self.graph.integers(*shape), ndim=len(shape))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        kind = np.dtype(dtype)
        return (
            self
            if kind == self.dtype
            else self.graph("Cast", self, dtype=kind, to=helper.np_dtype_to_tensor_dtype(kind))
        )

    def declared(self, shape: Shape) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape)
