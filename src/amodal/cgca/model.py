"""A whole cGCA model: its networks, and how a scan becomes the condition of a chain."""

import math

import torch
from torch import Tensor, nn

from amodal.cgca.networks import octants
from amodal.cgca.networks.autoencoder import Cubes, Decoder, Encoder, NoCodes
from amodal.cgca.networks.calibration import Calibration
from amodal.cgca.networks.layout import LayoutNetwork
from amodal.cgca.networks.planner import OCCUPIED, WITHIN_A_VOXEL, Planner
from amodal.cgca.networks.transition import Condition, Transition
from amodal.cgca.networks.voxels import Voxels
from amodal.cgca.settings import ModelSettings
from amodal.sparse import Grid, pack

_LOGIT_CAP = 8.0


class Model(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        continuous = settings.autoencoder.code > 0
        self.encoder = Encoder(settings.autoencoder) if continuous else NoCodes()
        self.decoder = Decoder(settings.autoencoder) if continuous else Cubes()
        self.transition = Transition(settings)
        self.calibration = Calibration(settings.layout is not None)
        self.planner = Planner(settings.planner) if settings.planner else None
        self.layout = None
        if settings.planner and settings.layout:
            self.layout = LayoutNetwork(settings.layout, settings.planner)

    def condition(self, scan: Voxels, seen_empty: Tensor, plan: Tensor | None) -> Condition:
        """From a scan's octants, the (scenes, x, y, z) space seen empty, and the plan if any."""
        codes = self.encoder(scan)
        grid = scan.grid if plan is None else self._likely_cells(scan, plan)
        where = (grid.scene, *grid.cells.T)
        seen = Voxels(scan.grid, torch.cat([codes.values, octants.features(scan.values)], 1))
        columns = [seen.on(grid), seen_empty[where][:, None]]
        if plan is None:
            return Condition(codes, Voxels(grid, torch.cat(columns, 1)))
        logits = plan[where].float().clamp(-_LOGIT_CAP, _LOGIT_CAP)
        prior = logits[:, OCCUPIED]
        columns += [logits / 4, 2 * prior.sigmoid()[:, None] - 1]
        given = Voxels(grid, torch.cat(columns, 1))
        return Condition(codes, given, prior, logits[:, WITHIN_A_VOXEL].sigmoid())

    def _likely_cells(self, scan: Voxels, plan: Tensor) -> Grid:
        assert self.settings.planner
        probability = self.settings.planner.least_chance
        likely = plan[..., OCCUPIED] > math.log(probability / (1 - probability))
        likely[(scan.grid.scene, *scan.grid.cells.T)] = True
        found = likely.nonzero()  # in C order, which is the keys' order
        return Grid(pack(found[:, 1:], found[:, 0]))
