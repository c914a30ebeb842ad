"""SVMs over the kernel terms of both streams at once: the first paper's CAT, CWS and MKL."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from avedge.arrays import Doubles, Floats
from avedge.model.calibration import Calibration
from avedge.model.classifier import Svms
from avedge.model.dtw import VERIFIED
from avedge.model.paper.forms import Form


@dataclass(frozen=True)
class JointTerm:
    """A kernel on the histograms of these streams, end to end."""

    streams: tuple[str, ...]
    form: Form

    def values(self, distances: Mapping[str, Floats]) -> Doubles:
        """From each stream's [terms, ...] to [...]."""
        return self.form(np.concatenate([distances[stream].astype(float) for stream in self.streams]).sum(axis=0))


@dataclass(frozen=True)
class JointClassifier:
    """Both streams have the same references. `svms` has a row for each, for the first term, then for the next."""

    tag: ClassVar[str] = "paper"

    terms: tuple[JointTerm, ...]
    svms: Svms
    calibration: Calibration
    weights: dict[str, float]  # lambda or mu, which the SVMs already hold; only to report

    def llrs(self, distances: Mapping[str, Floats]) -> Doubles:
        """For each command."""
        kernel = np.concatenate([term.values(distances) for term in self.terms])
        return self.calibration.llrs(self.svms.measure(kernel[None]), np.zeros((1, len(VERIFIED))), np.ones(1))[0]
