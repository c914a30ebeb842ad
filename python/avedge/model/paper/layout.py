"""The parts of format 2 that only the first paper's methods have."""

from avedge.model.layout import CALIBRATION, MATRIX, SVMS
from avedge.model.paper.forms import Form
from avedge.model.paper.joint import JointClassifier, JointTerm
from avedge.model.paper.kernel import CountTerm, PaperKernel
from avedge.schema import List, Map, Record

_FORM = Record(Form, kernel=str, parameter=float)
_COUNTS = Record(
    CountTerm,
    bag=str,
    codebook=("stored_codebook", MATRIX),
    counts=("stored_histograms", MATRIX),
    comparison=str,
    norm=str,
)
KERNEL = Record(PaperKernel.of, histograms=List(_COUNTS), form=_FORM)
_TERM = Record(JointTerm, streams=List(str), form=_FORM)
JOINT = Record(JointClassifier, terms=List(_TERM), svms=SVMS, calibration=CALIBRATION, weights=Map(float))
