"""skl2onnx converters for `avedge.paper`, so that pipelines which hold its estimators convert."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from avedge.errors import SettingError
from avedge.learn.encoders.graph import OPSET
from avedge.learn.export.histograms import compare, kernel_of, nearest_codeword, normalised, one_hot
from avedge.learn.export.tensor import Tensor, concatenate, constant, recording, scan, stack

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


def _method(method: Any, rows: Tensor) -> list[Tensor]:
    """`predict` and `class_scores`."""

    def score(row: Tensor) -> list[Tensor]:
        parts = []
        for columns, form, coefficients in method.terms_:
            compared = compare(form.comparison, row[columns], constant(method.references_[:, columns]))
            parts.append((kernel_of(form, compared) * coefficients).sum())
        return [(stack(parts).sum(0) + method.intercepts_).reshape(len(method.classes_))]  # Scan must know the shape

    (scores,) = scan(score, [], [rows], [1])  # row by row, as all at once would take rows x references x bins
    labels = method.classes_
    return [constant(labels, object if _are_text(labels) else np.int64)[scores.argmax()], scores.to(rows.dtype)]


def _bag_of_words(words: Any, *streams: Tensor) -> list[Tensor]:
    histograms = []
    for descriptors, codebook in zip(streams, words.codebooks_, strict=True):
        counts = one_hot(nearest_codeword(descriptors, codebook), words.codewords).sum(1)
        histograms.append(normalised(counts.to(descriptors.dtype), words.norm))
    return [concatenate(histograms, axis=1)]


def _converter(build: Callable[..., Sequence[Tensor]]) -> Callable[[Any, Any, Any], None]:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        from skl2onnx.common.data_types import guess_numpy_type

        if container.target_opset < _LEAST_OPSET:
            raise SettingError(f"target_opset is {container.target_opset}: give {_LEAST_OPSET} or more")
        inputs = [Tensor(each.full_name, np.dtype(guess_numpy_type(each.type))) for each in operator.inputs]
        with recording(f"{scope.get_unique_operator_name('avedge')}_") as graph:
            results = build(operator.raw_operator, *inputs)
        for result, output in zip(results, operator.outputs, strict=True):
            graph.nodes.append(helper.make_node("Identity", [result.name], [output.full_name]))
        for stored in graph.constants:
            container.initializers.append(stored)
        for node in graph.nodes:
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
