"""A model's answers about one scan: its best state, its samples, and their meshes."""

import numpy as np
import torch
from scipy import ndimage, special

from amodal.cgca import chain, confidence, meshing, planner
from amodal.cgca.device import fast_precision
from amodal.cgca.lattice import interpolate
from amodal.cgca.model import Model
from amodal.cgca.noise import Noise
from amodal.cgca.outlook import Outlook
from amodal.cgca.planning import UNJUDGED
from amodal.cgca.voxels import Voxels
from amodal.sparse import Grid

_VOTES = 5  # chains that stand in for a missing planner
_FIXED = Noise(())  # the best guess and the chances do not depend on the user's seed
_SMALL = 6000  # voxels of surface, under which finer cells cost little
_TOUCHES = 0.3  # of the scan's interpolated occupancy: about half a voxel from a scanned one
_HOPELESS = -5.0  # places that the plan puts below this logit are not worth calibrating


class Forecast:
    def __init__(self, model: Model, outlook: Outlook) -> None:
        self.model, self.outlook = model, outlook
        self._device, shape = outlook.condition.scan.values.device, outlook.lattice.shape
        self._scanned = _spread(outlook.condition.scan.grid, shape)[..., None]
        with fast_precision(self._device):
            steps = list(chain.run(model, outlook.condition, _FIXED, variety=0))
        self.best_growth = [state for _, state in steps]
        # The proposal after the last random state gives each cell's own chance.
        marginals = steps[min(model.settings.chain.steps, len(steps) - 1)][0]
        self._chances = _spread(marginals.grid, shape, marginals.logits.sigmoid().cpu().numpy())
        if outlook.plan is None:
            votes = [_spread(self.grow(_FIXED.branch(n))[-1].grid, shape) for n in range(_VOTES)]
            self.plan = _plan_of(votes)
        else:
            self.plan = outlook.plan
        self.solid = special.expit(self.plan[..., planner.SOLID, None])
        self.parts = 3 if len(self.best_growth[-1].grid) < _SMALL else 2

    def grow(self, noise: Noise) -> list[Voxels]:
        """A sample's state after each step."""
        variety = self.model.settings.chain.variety
        with fast_precision(self._device):
            steps = chain.run(self.model, self.outlook.condition, noise, variety)
            return [state for _, state in steps]

    def mesh(self, state: Voxels) -> tuple[np.ndarray, np.ndarray]:
        """Vertices, in the lattice's voxels, and triangles."""
        return meshing.extract(
            self.model.decoder(state),
            self.parts,
            lambda places: interpolate(self.solid, places)[:, 0],
            lambda places: interpolate(self._scanned, places)[:, 0] > _TOUCHES,
        )

    def cues(self) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the voxels that may be near a surface, and their cues."""
        chosen = np.flatnonzero(self.plan[..., planner.NEAR][..., -1] > _HOPELESS)
        scanned = self._scanned[..., 0]
        around = ndimage.uniform_filter(scanned, 3)
        volumes = [self._chances, scanned, around, self.outlook.empty]
        cues = [4 * volume.ravel()[chosen, None].astype(np.float32) for volume in volumes]
        plan = self.plan.reshape(-1, planner.CHANNELS)[chosen].clip(-8, 8)
        return chosen, np.hstack([plan, *cues])

    def chances(self, distance: float) -> np.ndarray:
        """(2, x, y, z) chances that a true surface lies within this many voxels.

        The first is for any place, the second for a place on one of the meshes.
        """
        chosen, cues = self.cues()
        logits = self.model.calibration(torch.from_numpy(cues).to(self._device))
        volumes = np.zeros((2, *self.outlook.lattice.shape), np.float32)
        volumes.reshape(2, -1)[:, chosen] = confidence.within(logits, distance).T.cpu().numpy()
        if beyond := int(max(distance - confidence.DISTANCES[-1], 0) / 3**0.5):
            # A lower bound: the best chance of any place that is near enough to vouch for this one.
            volumes = ndimage.maximum_filter(volumes, 2 * beyond + 1, axes=(1, 2, 3))
        return volumes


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
