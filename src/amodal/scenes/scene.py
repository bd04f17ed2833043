"""A scan with the truth behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from amodal.scenes.motion import transform_points
from amodal.scenes.pieces import Piece, concatenate
from amodal.scenes.scanning.scanners import Returns
from amodal.scenes.space import Prism, Space

Kind = Literal["holes", "sweeps", "frames", "object", "whole", "part", "tabletop", "street"]


@dataclass(frozen=True)
class Scene:
    """Coordinates are float32 metres, with +Z up."""

    triangles: np.ndarray
    """(t, 3, 3), buried ones included."""
    points: np.ndarray
    """(n, 3), the true surface. Walls and floor are whole, also where furniture hides them."""
    faces: np.ndarray
    """(n,) int32, each point's triangle."""
    furniture: np.ndarray
    """(n,) bool; false for the shell and its fixtures."""
    scan: np.ndarray
    """(m, 3)."""
    sensors: np.ndarray | None
    """(m, 3), where each scan point was seen from; None for scans without rays."""
    kind: Kind
    space: Space
    voxel_scale: float = 1.0
    """The voxel size that suits it, over that of a room. `points` are spaced to match."""
    up_is_known: bool = True
    """If not, it may lie on its side."""

    def behind_shell(self, corner: ArrayLike, shape: tuple[int, ...], voxel: float) -> np.ndarray:
        """Which voxels lie under the floor, over the ceiling, or in or behind a wall.

        Voxel (i, j, k) is judged at `corner + (i + 0.5, j + 0.5, k + 0.5) * voxel`.
        """
        return self.space.behind(corner, shape, voxel)


class Draft(NamedTuple):
    """A scene before it is posed."""

    furniture: list[Piece]
    shell: list[Piece]
    scan: Returns
    interior: tuple[Prism, ...]
    voxel_scale: float = 1.0


def assemble(
    kind: Kind, furniture: Sequence[Piece], shell: Sequence[Piece], scan: Returns, space: Space
) -> Scene:
    """Move the parts and their scan by the space's pose."""
    truth = concatenate([*furniture, *shell]).moved(space.pose)
    is_furniture = np.zeros(len(truth.faces), bool)
    is_furniture[: sum(len(piece.faces) for piece in furniture)] = True
    return Scene(
        triangles=truth.triangles,
        points=truth.points,
        faces=truth.faces,
        furniture=is_furniture,
        scan=transform_points(scan.points, space.pose),
        sensors=None if scan.sensors is None else transform_points(scan.sensors, space.pose),
        kind=kind,
        space=space,
    )
