"""Format 2 of a model of commands: every key of the file, with its type. Each stream states its own settings.

The keys are fixed once the format is released. To rename an attribute, give its key as `key=("attribute", type)`.
"""

from avedge.media.typed import Phrase
from avedge.model.calibration import Calibration, Line
from avedge.model.classifier import Classifier, Neighbours, Svms
from avedge.model.commands import CommandModel
from avedge.model.decision import Commands, Fusion
from avedge.model.dtw import DtwTerm
from avedge.model.kernel import HistogramTerm, Kernel, Whitening
from avedge.rules import Ruling
from avedge.schema import Array, List, Map, OneOf, Optional, Record
from avedge.stream import STREAMS

VECTOR, MATRIX, INDICES = Array("float32", 1), Array("float32", 2), Array("int64", 1)

_HISTOGRAM = Record(
    HistogramTerm,
    bag=str,
    codebook=("stored_codebook", Array("float16", 2)),
    roots=("stored_histograms", Array("uint8", 2)),
)
_DTW = Record(
    DtwTerm,
    templates=("stored_templates", Array("int8", 2)),
    scale=float,
    lengths=INDICES,
    step_costs=List(float),
    least_similarity=float,
    part_steps=int,
    backward_templates=int,
)
WHITENING = Optional(Record(Whitening, mean=VECTOR, matrix=MATRIX))
_KERNEL = Record(Kernel, whitening=WHITENING, histograms=List(_HISTOGRAM), dtw=_DTW, weights=VECTOR, scales=VECTOR)
SVMS = Record(
    Svms, classes=INDICES, coefficients=MATRIX, intercepts=VECTOR, neighbours=Record(Neighbours, share=float, most=int)
)
_LINE = Record(Line, slopes=Map(float), threshold=float, scale=float, raises=List(float))
CALIBRATION = Record(Calibration, ranking=Map(float), lines=List(_LINE), contrast=float)
_CLASSIFIER = Record(
    Classifier,
    kernel=OneOf(lambda: {"default": _KERNEL, "paper": "avedge.model.paper.layout:KERNEL"}),
    svms=SVMS,
    calibration=CALIBRATION,
    error=float,
    lengths_s=List(float),
    longest_s=float,
    prefixes=List(int),
    anywhere=Optional(CALIBRATION),
)
_FUSION = Record(
    Fusion,
    **dict.fromkeys(["agreement", "clear", "objection_lead", "least_lead", "priority_allowance"], float),
    **dict.fromkeys(["sensitivity_range", "fair_quality", "quality_slope", "window_s", "wait_s", "long_wait_s"], float),
    **dict.fromkeys(["row_margin", "priority_wait_s", "repeat_s", "reply_s"], float),
)
_JOINT = Optional(OneOf(lambda: {"paper": "avedge.model.paper.layout:JOINT"}))
MODEL = Record(
    CommandModel,
    commands=Record(Commands, names=List(str), classes=Map(List(int)), rules=Map(str), fusion=_FUSION, joint=_JOINT),
    streams=Map(OneOf(lambda: {tag: stream.schema for tag, stream in STREAMS.items()})),
    classifiers=Map(_CLASSIFIER),
    takes=Map(int),
    people=int,
    advice=List(str),
    method=str,
    rule_history=Map(Record(Ruling, rule=str, revision=int)),
    ignored_takes=List(str),
    phrases=Map(List(Record(Phrase, text=str, language=str))),
)
