"""How a stream's classifier is trained. One recipe serves every user: thresholds come from their own takes."""

from dataclasses import dataclass

DTW = "dtw"


@dataclass(frozen=True)
class Shares:
    """A calibration that is set by hand, for a stream that has no fitted one. Each threshold lies some share of the
    way from the median held-out untaught take to the median taught one."""

    slope: float  # LLR for each unit of an SVM's score, and of its lead over the others
    contrast: float  # scales how far the other classes lie below the best
    threshold_share: float
    least_threshold: float
    closeness_share: float
    few_commands_share: float = 0.0  # added to both shares with five commands or fewer, fading out by nine


@dataclass(frozen=True)
class Recipe:
    codewords: dict[str, int]  # for each bag
    term_weights: dict[str, float]  # in the kernel: for each bag, and for DTW
    svm_c: float
    calibration: str | Shares  # the name of one in learn/calibrations
    whitens: bool = False  # the embeddings, by their spread within a command
    drops_outliers: bool = False  # a take that is unlike all others of its command is not learned
    has_prefixes: bool = False  # a command may begin a longer one, and then waits for it
