"""How a stream's classifier is trained. One recipe serves every user: thresholds come from their own takes."""

from dataclasses import dataclass
from typing import Literal

DTW = "dtw"


@dataclass(frozen=True)
class Blend:
    """The weight of each measure in a class's log-likelihood ratio."""

    score: float  # of its SVM
    lead: float  # of that score over the other classes'
    closeness: float  # to its nearest references
    consensus: float  # similarity to the mean of those references along their DTW paths; computed only if not 0
    noise: float  # added as the quality falls to 0: in noise, even the right command matches less well
    contrast: float  # scales how far the other classes lie below the best


@dataclass(frozen=True)
class Recipe:
    codewords: dict[str, int]  # for each bag
    term_weights: dict[str, float]  # in the kernel: for each bag, and for DTW
    svm_c: float
    blend: Blend
    # The threshold lies this share of the way from the median held-out untaught take to the median taught one.
    threshold_share: float
    least_threshold: float
    closeness_share: float  # likewise, for the gate on closeness
    part_share: float | None = None  # the gate on a segment's worst-matched part, as a share of what takes reach
    few_commands_share: float = 0.0  # added to the first two shares with five commands or fewer, fading out by nine
    # Whether to whiten the embeddings by their spread within a command; and whether to standardise them first.
    whitening: Literal["none", "plain", "standardised"] = "none"
    drops_outliers: bool = False  # a take that is unlike all others of its command is not learned
    has_prefixes: bool = False  # a command may begin a longer one, and then waits for it
