"""A model's answers about one scan: its best state, its samples, and their meshes."""

import numpy as np
import torch
from scipy import ndimage, special

from amodal.cgca import chain, confidence, meshing, octants, planner
from amodal.cgca.device import fast_precision
from amodal.cgca.lattice import interpolate
from amodal.cgca.model import Model
from amodal.cgca.noise import Noise
from amodal.cgca.outlook import Outlook
from amodal.cgca.planning import UNJUDGED
from amodal.cgca.transition import Proposal
from amodal.cgca.voxels import Voxels
from amodal.sparse import Grid, pack

_VOTES = 5  # chains that stand in for a missing planner
_TOUCHES = 0.3  # of the scan's interpolated occupancy: about half a voxel from a scanned one
_HOPELESS = -5.0  # places that the plan puts below this logit are not worth calibrating


class Forecast:
    def __init__(self, model: Model, outlook: Outlook) -> None:
        self.model, self.outlook = model, outlook
        self._device, shape = next(model.parameters()).device, outlook.lattice.shape
        scan = octants.voxels_of(outlook.places, shape, self._device)
        plan = None if outlook.plan is None else outlook.plan.float()
        self.condition = model.condition(
            scan,
            torch.from_numpy(outlook.empty[None]).to(self._device),
            None if plan is None else plan[None].to(self._device),
        )
        self._scanned = _spread(scan.grid, shape)[..., None]
        if plan is None:
            votes = [_spread(self.grow((vote,))[-1].grid, shape) for vote in range(_VOTES)]
            plan = torch.from_numpy(_plan_of(votes))
        self.plan, self.solid = plan.numpy(), plan[..., planner.SOLID, None].sigmoid().numpy()

    def best(self) -> tuple[list[Voxels], Proposal]:
        """The best guess's state after each step, and the proposal of each cell's own chance."""
        steps = self._run((), variety=0)  # so that it does not depend on the user's seed
        after_random = min(self.model.settings.chain.steps, len(steps) - 1)
        return [state for _, state in steps], steps[after_random][0]

    def grow(self, stream: tuple[int, ...]) -> list[Voxels]:
        """The state after each step of the sample that a stream of noise gives."""
        return [state for _, state in self._run(stream, self.model.settings.chain.variety)]

    def _run(self, stream: tuple[int, ...], variety: float) -> list[tuple[Proposal, Voxels]]:
        origin, corner = pack(torch.tensor(np.outer([0, 1], self.outlook.lattice.first))).tolist()
        with fast_precision(self._device):
            noise = Noise(stream, shift=corner - origin)
            return list(chain.run(self.model, self.condition, noise, variety))

    def mesh(self, state: Voxels) -> tuple[np.ndarray, np.ndarray]:
        """Vertices, in the lattice's voxels, and triangles."""
        with fast_precision(self._device):
            return meshing.extract(
                self.model.decoder(state),
                self.outlook.parts,
                lambda places: interpolate(self.solid, places)[:, 0],
                lambda places: interpolate(self._scanned, places)[:, 0] > _TOUCHES,
            )

    def cues(self, marginals: Proposal) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the voxels that may be near a surface, and their cues."""
        chosen = np.flatnonzero(self.plan[..., planner.NEAR][..., -1] > _HOPELESS)
        scanned = self._scanned[..., 0]
        around = ndimage.uniform_filter(scanned, 3)
        own = _spread(marginals.grid, scanned.shape, marginals.logits.sigmoid().cpu().numpy())
        volumes = [own, scanned, around, self.outlook.empty]
        cues = [4 * volume.ravel()[chosen, None].astype(np.float32) for volume in volumes]
        plan = self.plan.reshape(-1, planner.CHANNELS)[chosen].clip(-8, 8)
        return chosen, np.hstack([plan, *cues])

    def chances(self, marginals: Proposal, distance: float) -> np.ndarray:
        """(2, x, y, z) chances that a true surface lies within this many voxels.

        The first is for any place, the second for a place on one of the meshes.
        """
        chosen, cues = self.cues(marginals)
        with fast_precision(self._device):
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
