"""A model's answers about one scan: its best state, its samples, and their meshes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor

from amodal.cgca.device import fast_precision
from amodal.cgca.inference import chain
from amodal.cgca.inference.conditioning import Conditioning
from amodal.cgca.inference.lattice import interpolate
from amodal.cgca.inference.noise import Noise, Stream
from amodal.cgca.inference.surroundings import surroundings
from amodal.cgca.model import Model
from amodal.cgca.networks import calibration, octants, planner
from amodal.cgca.networks.transition import Condition, Proposal
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.surface import meshing
from amodal.cgca.tiling.planning import UNJUDGED
from amodal.sparse import Grid, pack

_VOTES = 5  # chains that stand in for a missing planner
_TOUCHES = 0.3  # of the scan's interpolated occupancy: about half a voxel from a scanned one
_HOPELESS = -5.0  # voxels that the plan puts below this logit are not worth calibrating


class Growth(NamedTuple):
    """One completion's sparse chain."""

    states: list[Voxels]  # after each step
    unbiased: Proposal  # the first one after the random steps
    solid: np.ndarray  # (x, y, z, 1) probabilities, given this completion's layout


class Predictor:
    def __init__(self, model: Model, conditioning: Conditioning) -> None:
        self.model, self.conditioning = model, conditioning
        self._device, shape = next(model.parameters()).device, conditioning.lattice.shape
        self._scan = octants.voxels_of(conditioning.evidence.points, shape, self._device)
        self._empty = torch.from_numpy(conditioning.evidence.empty[None]).to(self._device)
        self._scanned = _spread(self._scan.grid, shape)[..., None]
        if conditioning.plan is None:
            votes = [self._run(self._shared, (vote,), 1)[-1][1].grid for vote in range(_VOTES)]
            plan = torch.from_numpy(_plan_of([_spread(vote, shape) for vote in votes]))
        else:
            plan = conditioning.plan.float()
        self.plan, self.solid = plan.numpy(), _solid(plan)

    @property
    def size(self) -> int:
        """About how many voxels a chain holds."""
        return max(len(self._scan.grid), int((self.plan[..., planner.OCCUPIED] > -2).sum()))

    def grow(self, stream: Stream, variety: float = 1.0) -> Growth:
        """The best guess ignores its own draws, so that it does not depend on the user's seed."""
        if (revision := self.conditioning.revisions.get(stream)) is None:
            condition, solid = self._shared, self.solid
        else:
            assert self.conditioning.plan is not None
            plan = revision.applied_to(self.conditioning.plan)
            condition, solid = self._condition(plan), _solid(plan)
        steps = self._run(condition, stream or (), 0 if stream is None else variety)
        after_random = min(self.model.settings.chain.steps, len(steps) - 1)
        return Growth([state for _, state in steps], steps[after_random][0], solid)

    @cached_property
    def _shared(self) -> Condition:
        return self._condition(self.conditioning.plan)

    def _condition(self, plan: Tensor | None) -> Condition:
        placed = None if plan is None else plan[None, ..., : planner.CHANNELS].to(self._device)
        return self.model.condition(self._scan, self._empty, placed)

    def _run(
        self, condition: Condition, stream: tuple[int, ...], variety: float
    ) -> list[tuple[Proposal, Voxels]]:
        origin, corner = pack(
            torch.tensor(np.outer([0, 1], self.conditioning.lattice.first))
        ).tolist()
        noise, share = Noise(stream, shift=corner - origin), self.model.settings.chain.variety
        with fast_precision(self._device):
            return list(chain.run(self.model, condition, noise, variety * share))

    def mesh(self, growth: Growth) -> tuple[np.ndarray, np.ndarray]:
        """Vertices, in the lattice's voxels, and triangles."""
        with fast_precision(self._device):
            return meshing.extract(
                self.model.decoder(growth.states[-1]),
                self.conditioning.parts,
                lambda positions: interpolate(growth.solid, positions)[:, 0],
                lambda positions: interpolate(self._scanned, positions)[:, 0] > _TOUCHES,
            )

    def features(self, marginals: Proposal) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the voxels that may be near a surface, and their features."""
        chosen = np.flatnonzero(self.plan[..., planner.NEAR][..., -1] > _HOPELESS)
        scanned, evidence = self._scanned[..., 0], self.conditioning.evidence
        around = ndimage.uniform_filter(scanned, 3)
        own = _spread(marginals.grid, scanned.shape, marginals.logits.sigmoid().cpu().numpy())
        volumes = [own, scanned, around, evidence.empty]
        features = [4 * volume.ravel()[chosen, None].astype(np.float32) for volume in volumes]
        if self.model.layout:
            features.append(surroundings(self.plan, scanned, evidence, chosen))
        plan = self.plan.reshape(scanned.size, -1)[chosen, : planner.CHANNELS].clip(-8, 8)
        return chosen, np.hstack([plan, *features])

    def probabilities(self, marginals: Proposal, distance: float) -> np.ndarray:
        """(2, x, y, z) probabilities that a true surface lies within this many voxels.

        The first is for any place, the second for a place on one of the meshes.
        """
        chosen, features = self.features(marginals)
        with fast_precision(self._device):
            logits = self.model.calibration(torch.from_numpy(features).to(self._device))
        volumes = np.zeros((2, *self.conditioning.lattice.shape), np.float32)
        volumes.reshape(2, -1)[:, chosen] = calibration.within(logits, distance).T.cpu().numpy()
        if beyond := int(max(distance - calibration.DISTANCES[-1], 0) / 3**0.5):
            # A lower bound: the highest probability among the voxels within reach.
            volumes = ndimage.maximum_filter(volumes, 2 * beyond + 1, axes=(1, 2, 3))
        return volumes


def _solid(plan: Tensor) -> np.ndarray:
    return plan[..., planner.SOLID, None].float().sigmoid().numpy()


def _spread(grid: Grid, shape: tuple[int, ...], values: np.ndarray | float = 1.0) -> np.ndarray:
    """A volume with the values at those of the grid's cells that lie in it, and else zero."""
    cells = grid.cells.cpu().numpy()
    inside = ((cells >= 0) & (cells < shape)).all(1)
    volume = np.zeros(shape, np.float32)
    volume[tuple(cells[inside].T)] = np.broadcast_to(values, len(cells))[inside]
    return volume


def _plan_of(votes: list[np.ndarray]) -> np.ndarray:
    """What a planner would say, from the cells that several chains occupy."""
    plan = np.full((*votes[0].shape, planner.CHANNELS), UNJUDGED, np.float32)
    for channel, width in enumerate([1, 1, 1, 3]):
        share = np.mean([ndimage.maximum_filter(vote, width) for vote in votes], axis=0)
        plan[..., channel] = special.logit(share.clip(0.003, 0.95))
    return plan
