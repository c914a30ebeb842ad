"""Format 2 of a model of connected words."""

from avedge.model.words.confidence import Limits
from avedge.model.words.gaussians import Gaussians
from avedge.model.words.lexicon import Lexicon
from avedge.model.words.model import AcousticModel, WordModel
from avedge.schema import Array, List, Map, Optional, Record
from avedge.stream.endpointer import ENDPOINTING

_VECTOR, _MATRIX, _CUBE = (Array("float32", dimensions) for dimensions in (1, 2, 3))
_ACOUSTIC = Record(
    AcousticModel,
    gaussians=Record(
        Gaussians, offsets=List(int), projection=_MATRIX, means=_CUBE, variances=_CUBE, log_priors=_MATRIX
    ),
    **dict.fromkeys(["error", "penalty", "most_misfit", "condition", "usual_misfit"], float),
)
_LIMITS = Record(
    Limits,
    **dict.fromkeys(["lone_misfit", "least_lead", "most_lone_error", "fit_slope", "still_lips", "lively_lips"], float),
    **{"misfit_frames": int, "fewest_takes": int, "most_rare_share": float, "sensitivity_range": float},
)
MODEL = Record(
    WordModel,
    lexicon=Record(Lexicon, words=List(str), states_per_word=int, stay_probabilities=_VECTOR, order_costs=_MATRIX),
    mfcc=("mfcc_graph", bytes),
    voice=List(_ACOUSTIC),
    lips=Optional(_ACOUSTIC),
    usual_mouth=Optional(_MATRIX),
    variance_ratio=float,
    takes=Map(int),
    sentences=int,
    people=int,
    advice=List(str),
    endpointing=ENDPOINTING,
    limits=_LIMITS,
)
