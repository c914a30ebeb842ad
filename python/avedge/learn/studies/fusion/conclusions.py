"""The paper's four conclusions, tried on a study's nested figures."""

from collections.abc import Iterator
from typing import NamedTuple

from avedge.learn.studies.fusion.outcomes import Outcomes, Score
from avedge.learn.studies.people import Estimate, over_people
from avedge.model.paper.forms import FAMILIES


class Finding(NamedTuple):
    claim: str
    comparison: str
    points: Estimate  # above 0 where the paper is right

    @property
    def verdict(self) -> str:
        if self.points.low is not None and self.points.low > 0:
            return "holds"
        return "does not hold" if self.points.high is not None and self.points.high < 0 else "unclear"


def findings(outcomes: Outcomes) -> Iterator[Finding]:
    """Over all sizes together, each counting alike, and with the chi-squared kernel unless kernels are compared."""
    sizes, methods = list(outcomes.splits), outcomes.methods

    def score(method: str, kernel: str = "chi2") -> Score:
        each = [outcomes.nested(method, size, (kernel,)) for size in sizes]
        right = sum((one.right / one.tested.sum() for one in each[1:]), each[0].right / each[0].tested.sum())
        tested = sum((one.tested / one.tested.sum() for one in each[1:]), each[0].tested / each[0].tested.sum())
        return Score(right, tested, {})

    fused = [method for method in methods if method not in ("AUD", "VID")]
    for method in fused:
        single = max(("AUD", "VID"), key=lambda name: score(name).accuracy.value)
        yield Finding("Fusion beats one stream", f"{method} over {single}", score(method).lead_over(score(single)))
    for method in methods:
        rivals = {kernel: score(method, kernel) for kernel in FAMILIES if kernel != "chi2"}
        rival = max(rivals, key=lambda kernel: rivals[kernel].accuracy.value)
        yield Finding("Chi-squared is best", f"{method}: chi2 over {rival}", score(method).lead_over(rivals[rival]))
    for method in ("CAT", "MKL") if fused else ():
        yield Finding("CAT and MKL beat CWS", f"{method} over CWS", score(method).lead_over(score("CWS")))
    if fused and len(sizes) > 1:
        yield from _losses(outcomes, min(sizes), max(sizes))


def _losses(outcomes: Outcomes, fewest: int, most: int) -> Iterator[Finding]:
    scores = {m: [outcomes.nested(m, size, ("chi2",)) for size in (most, fewest)] for m in outcomes.methods}
    both = (scores["CWS"][0].tested > 0) & (scores["CWS"][1].tested > 0)  # sampled splits may test other people
    losses = {m: a.right[both] / a.tested[both] - b.right[both] / b.tested[both] for m, (a, b) in scores.items()}
    for method in outcomes.methods:
        if method != "CWS" and both.any():
            points = over_people(losses["CWS"] - losses[method], both[both].astype(float), -200, 200)
            comparison = f"CWS's loss from E{most} to E{fewest} over {method}'s"
            yield Finding("CWS suffers most as people are removed", comparison, points)
