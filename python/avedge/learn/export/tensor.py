"""Graph values with numpy's operators, so that a formula reads as it does in `model/`."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper

from avedge.learn.encoders.graph import END, Graph, Shape, serialised

_graph: ContextVar[Graph] = ContextVar("graph")


@contextmanager
def recording(prefix: str = "") -> Iterator[Graph]:
    """Operations on tensors go into the graph of the innermost `with`."""
    token = _graph.set(graph := Graph(prefix))
    try:
        yield graph
    finally:
        _graph.reset(token)


def _binary(
    operator: str, dtype: DTypeLike | None = None, *, swap: bool = False
) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        first, second = (self.like(other), self) if swap else (self, self.like(other))
        return first.op(operator, second, dtype=dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # so that an array on the left defers to this class
    __add__, __radd__ = _binary("Add"), _binary("Add", swap=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", swap=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", swap=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", swap=True)
    __floordiv__ = _binary("Div")  # of whole numbers that are not negative
    __matmul__, __pow__ = _binary("MatMul"), _binary("Pow")
    __and__, __or__ = _binary("And"), _binary("Or")
    __gt__, __ge__ = _binary("Greater", bool), _binary("GreaterOrEqual", bool)
    __lt__, __le__ = _binary("Less", bool), _binary("LessOrEqual", bool)
    equals, at_least, at_most = _binary("Equal", bool), _binary("Max"), _binary("Min")

    def op(self, operator: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any) -> "Tensor":
        names = [each.name if isinstance(each, Tensor) else each for each in inputs]
        return Tensor(_graph.get()(operator, self.name, *names, **attributes), np.dtype(dtype or self.dtype))

    def like(self, value: Any) -> "Tensor":
        return value.to(self.dtype) if isinstance(value, Tensor) else constant(value, self.dtype)

    def to(self, dtype: DTypeLike) -> "Tensor":
        kind = np.dtype(dtype)
        return self if kind == self.dtype else self.op("Cast", dtype=kind, to=helper.np_dtype_to_tensor_dtype(kind))

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def __getitem__(self, index: Any) -> "Tensor":
        return self.cut(index.start or 0, index.stop) if isinstance(index, slice) else self.take(index, 0)

    def take(self, indices: Any, axis: int) -> "Tensor":
        return self.op("Gather", indices if isinstance(indices, Tensor) else constant(indices, np.int64), axis=axis)

    def cut(self, start: Any, stop: Any = None, axis: int = 0) -> "Tensor":
        return self.op("Slice", integers(start), integers(END if stop is None else stop), integers(axis))

    def reshape(self, *shape: Any) -> "Tensor":
        return self.op("Reshape", integers(*shape))

    def new_axis(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", integers(axis))

    def transpose(self, *order: int) -> "Tensor":
        return self.op("Transpose", perm=order)

    def size(self, axis: int = 0) -> "Tensor":
        return self.op("Shape", dtype=np.int64)[axis]

    def sum(self, axis: int = -1, *, keepdims: bool = False) -> "Tensor":
        return self.op("ReduceSum", integers(axis), keepdims=int(keepdims))

    def mean(self, axis: int = -1) -> "Tensor":
        return self.op("ReduceMean", axes=[axis], keepdims=0)

    def max(self, axis: int = -1) -> "Tensor":
        return self.op("ReduceMax", axes=[axis], keepdims=0)

    def min(self, axis: int = -1) -> "Tensor":
        return self.op("ReduceMin", axes=[axis], keepdims=0)

    def argmax(self, axis: int = -1, *, last: bool = False) -> "Tensor":
        return self.op("ArgMax", dtype=np.int64, axis=axis, keepdims=0, select_last_index=int(last))

    def norm(self, *, keepdims: bool = False) -> "Tensor":
        return (self * self).sum(keepdims=keepdims).op("Sqrt")

    def largest(self, count: Any) -> tuple["Tensor", "Tensor"]:
        """Values, in falling order, and their places."""
        values, places = _graph.get().several(2, "TopK", self.name, integers(count).name)
        return Tensor(values, self.dtype), Tensor(places, np.dtype(np.int64))

    def declared(self, shape: Shape | None = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), shape)


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    array = np.asarray(value, dtype)
    return Tensor(_graph.get().exact(array), array.dtype)


def integers(*values: Any) -> Tensor:
    """A row of whole numbers, some of which may be known only when the graph runs."""
    if not any(isinstance(value, Tensor) for value in values):
        return constant(values, np.int64)
    return concatenate([each.reshape(1) if isinstance(each, Tensor) else integers(each) for each in values])


def arange(count: Tensor) -> Tensor:
    return count.like(0).op("Range", count, count.like(1))


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis)


def stack(parts: Sequence[Tensor]) -> Tensor:
    return concatenate([part.new_axis(0) for part in parts])


def where(condition: Any, chosen: Any, otherwise: Any) -> Tensor:
    """One of the two values must be a tensor, and gives the type."""
    typed = chosen if isinstance(chosen, Tensor) else otherwise
    test = condition if isinstance(condition, Tensor) else constant(condition, bool)
    return test.op("Where", typed.like(chosen), typed.like(otherwise), dtype=typed.dtype)


def interpolate(x: Tensor, knots: Sequence[float], values: Sequence[float]) -> Tensor:
    """As `np.interp`."""
    ramps = ((x - np.array(knots[:-1])) / np.diff(knots)).at_least(0).at_most(1)
    return (ramps * np.diff(values)).sum() + values[0]


def scan(
    step: Callable[..., Sequence[Tensor]],
    states: Sequence[Tensor],
    rows: Sequence[Tensor],
    ranks: Sequence[int],
    *,
    backwards: bool = False,
) -> list[Tensor]:
    """Calls `step(*states, *row)` for each row. It gives the next states, then anything to be stacked; so does this.

    `ranks` are those of the step's results, without which onnxruntime before 1.24 refuses to run it.
    """
    body, results = _body("step", step, [*states, *rows])
    for declared, rank in zip(body.output, ranks, strict=False):
        declared.type.CopyFrom(helper.make_tensor_type_proto(declared.type.tensor_type.elem_type, [None] * rank))
    names = _graph.get().several(
        len(results),
        "Scan",
        *(each.name for each in (*states, *rows)),
        body=body,
        num_scan_inputs=len(rows),
        scan_input_directions=[int(backwards)] * len(rows),
        **({"scan_output_directions": [1] * (len(results) - len(states))} if backwards else {}),
    )
    return [Tensor(name, result.dtype) for name, result in zip(names, results, strict=True)]


def only_if(
    condition: Tensor, compute: Callable[[], Mapping[str, Tensor]], shapes: Mapping[str, Shape]
) -> dict[str, Tensor]:
    """Results that are worked out only under the condition. Otherwise they are zeros, with no rows of a free count."""
    then, results = _body("then", lambda: [*map(compute().__getitem__, shapes)], [])
    sizes = [[size if isinstance(size, int) else 0 for size in shape] for shape in shapes.values()]
    blanks = [np.zeros(size, result.dtype) for size, result in zip(sizes, results, strict=True)]
    otherwise, _ = _body("else", lambda: [*map(constant, blanks)], [])
    for declared, shape in zip(otherwise.output, shapes.values(), strict=True):
        declared.type.CopyFrom(helper.make_tensor_type_proto(declared.type.tensor_type.elem_type, shape))
    names = _graph.get().several(len(shapes), "If", condition.name, then_branch=then, else_branch=otherwise)
    return {key: Tensor(name, result.dtype) for key, name, result in zip(shapes, names, results, strict=True)}


def inline(inner: onnx.GraphProto, argument: Tensor) -> list[Tensor]:
    """The float32 outputs of another graph, which has one input."""
    graph = _graph.get()
    inner = onnx.compose.add_prefix_graph(inner, f"{graph.prefix}inner{len(graph.nodes)}_")
    graph.nodes += [helper.make_node("Identity", [argument.name], [inner.input[0].name]), *inner.node]
    graph.constants += inner.initializer
    return [Tensor(output.name, np.dtype(np.float32)) for output in inner.output]


def _body(
    role: str, function: Callable[..., Sequence[Tensor]], like: Sequence[Tensor]
) -> tuple[onnx.GraphProto, list[Tensor]]:
    outer = _graph.get()
    with recording(f"{outer.prefix}{role}{len(outer.nodes)}_") as graph:
        inputs = [Tensor(f"{graph.prefix}in{index}", each.dtype) for index, each in enumerate(like)]
        results = [result.op("Identity") for result in function(*inputs)]
    ends = [[each.declared() for each in group] for group in (inputs, results)]
    return helper.make_graph(graph.nodes, graph.prefix, ends[0], ends[1], graph.constants), results


class Interface:
    """The named inputs and outputs of the graph that is being recorded."""

    def __init__(self) -> None:
        self._graph = _graph.get()
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
        tensor = Tensor(name, np.dtype(dtype))
        self._inputs.append(tensor.declared(shape))
        return tensor

    def output(self, name: str, value: Tensor, shape: Shape) -> None:
        self._graph.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(Tensor(name, value.dtype).declared(shape))

    def finish(self, facts: Mapping[str, object]) -> bytes:
        """The serialised graph, with each fact as JSON in its metadata."""
        graph = helper.make_graph(self._graph.nodes, "avedge", self._inputs, self._outputs, self._graph.constants)
        _drop_unused_constants(graph)
        return serialised(graph, {name: json.dumps(value) for name, value in facts.items()})


def _drop_unused_constants(graph: onnx.GraphProto) -> set[str]:
    """onnxruntime would warn of each. Returns the names that the graph and those within it read."""
    used = {name for node in graph.node for name in node.input} | {output.name for output in graph.output}
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        used |= _drop_unused_constants(attribute.g)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    return used
