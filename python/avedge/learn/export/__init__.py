"""Models and estimators as ONNX graphs in standard operators, traced from the code that runs them."""

from avedge.extras import require

require("train")

from avedge.learn.export.converters import register_converters  # noqa: E402
from avedge.learn.export.write import export  # noqa: E402

__all__ = ["export", "register_converters"]
