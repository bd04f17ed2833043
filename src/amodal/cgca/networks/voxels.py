"""Sparse voxels that carry values: a scan's octants, a state's latent codes, a condition."""

from dataclasses import dataclass

import torch
from torch import Tensor

from amodal.sparse import Grid


@dataclass(frozen=True)
class Voxels:
    grid: Grid
    values: Tensor  # one row a cell

    @staticmethod
    def of(keys: Tensor, values: Tensor) -> "Voxels":
        """From distinct keys in any order."""
        keys, order = keys.sort()
        return Voxels(Grid(keys), values[order])

    def select(self, mask: Tensor) -> "Voxels":
        rows = mask.nonzero()[:, 0]
        return Voxels(Grid(self.grid.keys[rows]), self.values[rows])

    def on(self, grid: Grid) -> Tensor:
        """The values at another grid's cells, behind a column that is 1 where there are any."""
        flagged = torch.nn.functional.pad(self.values, (1, 0), value=1.0)
        if grid is self.grid:
            return flagged
        # Row -1, where a cell is missing, is the row of zeros added here.
        return torch.nn.functional.pad(flagged, (0, 0, 0, 1))[self.grid.find(grid.keys)]
