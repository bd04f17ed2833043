"""From a plan's probabilities to calibrated ones: that a true surface lies within some distance."""

import numpy as np
import torch
from torch import Tensor, nn

from amodal.cgca.networks import planner
from amodal.cgca.networks.autoencoder import Perceptron

DISTANCES = (0.25, 0.5, 1.0, 2.0)  # voxels
_FEATURES, _LAYOUT_FEATURES = planner.CHANNELS + 4, 13


class Calibration(nn.Module):
    """A correction to the plan's own logits, so that an unfitted one is already fair.

    It answers twice: for any place, and for a place where a completion has put its surface.
    """

    def __init__(self, has_layout: bool) -> None:
        super().__init__()
        self.features = _FEATURES + _LAYOUT_FEATURES * has_layout
        self.correction = Perceptron(self.features, 24, 1, 2 * len(DISTANCES))
        nn.init.zeros_(self.correction.last.weight)
        nn.init.zeros_(self.correction.last.bias)

    def forward(self, features: Tensor) -> Tensor:
        """(n, 2, DISTANCES) logits from rows of features, which start with the plan's logits."""
        near = features[:, planner.NEAR][:, None, [0, 0, 1, 2]]
        return near + self.correction(features / 4).unflatten(1, (2, -1))


def within(logits: Tensor, distance: float) -> Tensor:
    """The probability at any distance, interpolated from logits at DISTANCES on the last axis."""
    if distance < DISTANCES[0]:
        return within(logits, DISTANCES[0]) * distance / DISTANCES[0]
    place = float(np.interp(np.log(distance), np.log(DISTANCES), range(len(DISTANCES))))
    low = min(int(place), len(DISTANCES) - 2)
    nearer = logits[..., : low + 1].amax(-1)  # a longer distance is never less likely
    return torch.lerp(nearer, nearer.maximum(logits[..., low + 1]), place - low).sigmoid()
