"""The likelihood of each frame of one stream in each HMM state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avedge.arrays import Floats
from avedge.features.bands import neighbours


@dataclass(frozen=True, eq=False)
class Gaussians:
    """A mixture of diagonal Gaussians for each state, over a projection of each frame with its neighbours."""

    offsets: tuple[int, ...]  # of the neighbours, in frames
    projection: Floats  # [offsets * features, dimensions]
    means: Floats  # [mixtures, states, dimensions]
    variances: Floats  # likewise
    log_priors: Floats  # [mixtures, states]

    @cached_property
    def quadratic(self) -> tuple[Floats, Floats]:
        """Each component's log density as `[x**2, x] @ factors + constants`, which is one matrix product."""
        means, variances = self.means.astype(float), self.variances.astype(float)
        factors = np.concatenate([-0.5 / variances, means / variances], axis=-1).reshape(self.log_priors.size, -1)
        constants = self.log_priors - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=-1)
        return np.ascontiguousarray(factors.T, np.float32), constants.ravel().astype(np.float32)

    def log_likelihoods(self, frames: Floats) -> Floats:
        """[frames, states]"""
        points = with_neighbours(frames, self.offsets) @ self.projection
        factors, constants = self.quadratic
        logs = (np.concatenate([np.square(points), points], axis=1) @ factors + constants).reshape(
            -1, *self.log_priors.shape
        )
        top = logs.max(axis=1)
        return top if len(self.log_priors) == 1 else top + np.log(np.exp(logs - top[:, None]).sum(axis=1))


def with_neighbours(frames: Floats, offsets: tuple[int, ...]) -> Floats:
    return neighbours(frames, offsets).reshape(frames.shape[0], -1)
