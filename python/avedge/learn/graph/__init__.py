"""Builds ONNX graphs: operator by operator for the encoders, and by tracing numpy code for the export."""

from avedge.learn.graph import functions as functions  # fills the table of what can be traced
from avedge.learn.graph.builder import END, OPSET, Graph, Shape, Tensor

__all__ = ["END", "OPSET", "Graph", "Shape", "Tensor"]
