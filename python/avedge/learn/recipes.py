"""The settings of each stream's classifier. One set serves every user: thresholds come from their own takes."""

from dataclasses import dataclass, replace

from avedge.features import gesture
from avedge.model.scorer import Blend

TRACK = "track"


@dataclass(frozen=True)
class Recipe:
    codewords: dict[str, int]  # for each bag
    term_weights: dict[str, float]  # for each bag, and the TRACK
    svm_c: float
    blend: Blend
    # The bar lies this share of the way from the usual held-out untaught take to the usual taught one.
    bar_share: float
    least_bar: float
    closeness_share: float  # likewise, for the gate on closeness
    part_share: float | None  # the gate on a track's weakest part, as a share of what taught takes reach
    mirrored_copies: bool = False
    few_commands_share: float = 0.0  # added to both shares with five commands or fewer, and fading out by nine


VOICE = Recipe(
    codewords={"frames": 128},
    term_weights={"frames": 1, TRACK: 4},
    svm_c=10,
    blend=Blend(score=4, lead=0, closeness=10, found=14, noise=6, contrast=2.5),
    bar_share=0.63,
    least_bar=0,
    closeness_share=0.2,
    part_share=0.5,
)

# The small encoder tells near words apart less well, and least in noise, so its bar is higher and gives way less.
BUILTIN_VOICE = replace(VOICE, blend=replace(VOICE.blend, noise=3), bar_share=0.68)

GESTURE = Recipe(
    codewords=gesture.CODEWORDS,
    term_weights={"motion": 3, "path": 1, "shape": 1, "pose": 1.5, TRACK: 0.5},
    svm_c=30,
    blend=Blend(score=7, lead=7, closeness=0, found=0, noise=0, contrast=0.6),
    bar_share=0.3,
    least_bar=4.65,
    closeness_share=0.3,
    part_share=None,
    mirrored_copies=True,
    few_commands_share=0.3,  # few rivals leave the heads little to learn from
)

RECIPES = {"voice": VOICE, "gesture": GESTURE}
