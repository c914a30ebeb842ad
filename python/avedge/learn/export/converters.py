"""skl2onnx converters for `avedge.paper`, so that pipelines which hold its estimators convert."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from avedge import primitives
from avedge.errors import SettingError
from avedge.learn.graph import OPSET, Graph, Tensor
from avedge.model.paper.kernel import compare_one, plain_histogram

_LEAST_OPSET = 14


def register_converters() -> None:
    """Call it once, before skl2onnx's `to_onnx` or `convert_sklearn`."""
    from skl2onnx import update_registered_converter

    from avedge.learn.paper.estimators import METHODS
    from avedge.learn.paper.words import BagOfWords

    # Pipelines pass these options to their last step. Scores are no probabilities, so neither changes anything.
    options = {"zipmap": [True, False], "raw_scores": [True, False]}
    for name, method in METHODS.items():
        update_registered_converter(
            method, f"Avedge{name}", _method_shapes, _converter(_method), parser=_parse_method, options=options
        )
    update_registered_converter(BagOfWords, "AvedgeBagOfWords", _bag_shapes, _converter(_bag_of_words))


def _method(op: Graph, method: Any, rows: Tensor) -> list[Tensor]:
    """`predict` and `class_scores`."""

    def score(row: Any) -> list[Tensor]:
        scores = method.intercepts_
        for columns, form, coefficients in method.terms_:
            scores = scores + coefficients @ form(
                compare_one(form.comparison, row[columns], method.references_[:, columns])
            )
        return [scores.reshape(len(method.classes_))]  # Scan must know the shape

    (scores,) = op.scan(score, [], [rows])  # row by row, as all at once would take rows x references x bins
    labels = method.classes_.astype(object if _are_text(method.classes_) else np.int64)
    return [op.tensor(labels)[scores.argmax(axis=1)], scores.astype(rows.dtype)]


def _bag_of_words(op: Graph, words: Any, *streams: Tensor) -> list[Tensor]:
    def histograms(*bags: Any) -> list[Any]:
        nearest = map(primitives.nearest_codeword, bags, words.codebooks_)
        joined = np.concatenate([plain_histogram(each, words.codewords, words.norm) for each in nearest])
        return [joined.astype(streams[0].dtype).reshape(words.codewords * len(bags))]

    return op.scan(histograms, [], streams)


def _converter(build: Callable[..., Sequence[Tensor]]) -> Callable[[Any, Any, Any], None]:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        from skl2onnx.common.data_types import guess_numpy_type

        if container.target_opset < _LEAST_OPSET:
            raise SettingError(f"target_opset is {container.target_opset}: give {_LEAST_OPSET} or more")
        op = Graph(f"{scope.get_unique_operator_name('avedge')}_")
        inputs = [
            Tensor(op, each.full_name, guess_numpy_type(each.type), len(each.type.shape)) for each in operator.inputs
        ]
        for result, output in zip(build(op, operator.raw_operator, *inputs), operator.outputs, strict=True):
            op.nodes.append(helper.make_node("Identity", [result.name], [output.full_name]))
        container.initializers.extend(op.constants)
        for node in op.nodes:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            name, version = scope.get_unique_operator_name(node.op_type), min(container.target_opset, OPSET)
            container.add_node(node.op_type, [*node.input], [*node.output], op_version=version, name=name, **attributes)

    return convert


def _parse_method(scope: Any, method: Any, inputs: list[Any], custom_parsers: object = None) -> list[Any]:
    from skl2onnx import get_model_alias
    from skl2onnx.common.data_types import Int64TensorType, StringTensorType

    operator = scope.declare_local_operator(get_model_alias(type(method)), method)
    operator.inputs = inputs
    label = StringTensorType() if _are_text(method.classes_) else Int64TensorType()
    operator.outputs.append(scope.declare_local_variable("label", label))
    operator.outputs.append(scope.declare_local_variable("scores", type(inputs[0].type)()))
    return list(operator.outputs)


def _method_shapes(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows]
    operator.outputs[1].type.shape = [rows, len(operator.raw_operator.classes_)]


def _bag_shapes(operator: Any) -> None:
    words, first = operator.raw_operator, operator.inputs[0]
    if [len(each.type.shape) for each in operator.inputs] != [3] * len(words.codebooks_):
        raise SettingError(f"give BagOfWords {len(words.codebooks_)} input(s) of [clips, descriptors, dimensions]")
    operator.outputs[0].type = type(first.type)([first.get_first_dimension(), words.codewords * len(words.codebooks_)])


def _are_text(labels: np.ndarray) -> bool:
    return isinstance(labels[0], str)
