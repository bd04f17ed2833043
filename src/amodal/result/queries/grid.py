"""State, probability and signed distance, sampled on a regular grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import mesh_normals
from amodal.geometry.meshes.subdivision import with_short_edges
from amodal.geometry.points import bounds_of, dot
from amodal.options import check_number
from amodal.result.omitted import sight_box, slack
from amodal.result.queries.occupancy import LIKELY, STATES, Occupancy
from amodal.result.record import Record
from amodal.scan import Frame

MOST_CELLS = 50_000_000
BLOCK = 200_000  # cells that are asked about at once
CORNERS = 2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1


@dataclass(frozen=True, eq=False)
class Grid:
    """Cubic cells along the scan's own axes, in its units. Arrays are indexed [x, y, z]."""

    origin: np.ndarray
    """(3,) the centre of cell [0, 0, 0]."""
    cell: float
    """A cell's side."""
    state: np.ndarray
    """`Result.state` at each centre, but never "free" where the cell holds any surface."""
    probability: np.ndarray
    """float32: `Result.probability` at each centre."""
    distance: np.ndarray
    """float32: `Result.distance` from each centre to the best guess, negative inside."""

    def __repr__(self) -> str:
        return f"Grid({' × '.join(map(str, self.state.shape))} cells of {self.cell:g})"


@dataclass(frozen=True, eq=False)
class GridFrame:
    """Cells along the axes of a frame, whose corners lie at whole multiples of their side."""

    frame: Frame
    origin: np.ndarray
    cell: float  # in the frame's units
    shape: tuple[int, ...]

    @classmethod
    def around(cls, record: Record, frame: Frame, cell: float) -> "GridFrame":
        """It holds the scan, its sensors and every completion. `cell` is in metres."""
        check_number("cell", cell, 0.0001, 1000)
        sensors = np.empty((0, 3)) if record.scan.sensors is None else record.scan.sensors
        sensors = sensors[np.isfinite(sensors[:, 0])].clip(*sight_box(record.scan))
        groups = (record.scan.points, sensors, *(mesh.vertices for mesh in record.completions))
        ends = np.vstack([bounds_of(frame.to_scan(group)) for group in groups if len(group)])
        side, border = float(cell) / frame.scale, 2 * record.run.tolerance / frame.scale
        first, last = np.floor((bounds_of(ends) + border * np.array([[-1], [1]])) / side)
        if (count := (last - first + 1).prod()) > MOST_CELLS:
            raise InputError(
                f"cells of {cell:g} m would number {count:,.0f}, and the most is {MOST_CELLS:,}; "
                f"make them at least {1.1 * cell * (count / MOST_CELLS) ** (1 / 3):.2g} m"
            )
        return cls(frame, (first + 0.5) * side, side, tuple(map(int, last - first + 1)))

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of the flattened cells, with their levelled centres."""
        count = int(np.prod(self.shape))
        for start in range(0, count, BLOCK):
            rows = np.arange(start, min(start + BLOCK, count))
            cells = np.column_stack(np.unravel_index(rows, self.shape))
            yield slice(start, start + BLOCK), self.frame.to_level(self.origin + self.cell * cells)

    def holding(self, points: np.ndarray, within: float = 0.0) -> np.ndarray:
        """The cells that levelled points lie in, or come `within` some metres of along the axes."""
        held, at = (
            np.zeros(self.shape, bool),
            (self.frame.to_scan(points) - self.origin) / self.cell,
        )
        reach = min(within / self.frame.scale / self.cell, 0.5)
        for corner in CORNERS[: 8 if within else 1]:
            cells = np.floor(at + 0.5 + reach * corner)
            held[tuple(cells[((cells >= 0) & (cells < self.shape)).all(1)].astype(int).T)] = True
        return held


class World:
    """One completion, with all that was measured. The best guess is number 0."""

    def __init__(self, record: Record, occupancy: Occupancy, number: int) -> None:
        self.record, self.occupancy, self._number = record, occupancy, number
        self.mesh = with_short_edges(record.completions[number], 2 * record.estimate.cell)

    def grid(self, frame: Frame, cell: float) -> Grid:
        lattice = GridFrame.around(self.record, frame, cell)
        state = np.empty(lattice.shape, STATES.dtype)
        probability, distance = np.empty((2, *lattice.shape), np.float32)
        for rows, centres in lattice.blocks():
            state.flat[rows] = states = self.occupancy.state(centres)
            probability.flat[rows] = self.occupancy.probability(centres)
            distance.flat[rows] = self._signed_distance(centres, states) / frame.scale

        # A large cell may hold surface that its centre is far from. In one under twice the slack,
        # for which `holding` reaches less far, the centre is within the tolerance of the point.
        free = state == "free"
        points, vertices = self.occupancy.measured.points, self.mesh.vertices
        measured = lattice.holding(points, slack(self.record.run.tolerance))
        state[free & lattice.holding(vertices)] = "unknown"
        state[free & (measured | lattice.holding(vertices[self.mesh.confidence >= LIKELY]))] = (
            "surface"
        )
        state[lattice.holding(points) & (state == "unknown")] = "surface"
        return Grid(lattice.origin, lattice.cell, state, probability, distance)

    def _signed_distance(self, queries: np.ndarray, states: np.ndarray) -> np.ndarray:
        mesh_gaps = self._bvh.distance(queries)
        gaps = np.minimum(mesh_gaps, self.occupancy.measured.distance(queries))
        inside, reach = (
            states == "inside",
            self.record.run.tolerance + 2 * self.record.estimate.cell,
        )
        # By a sheet, its sides place the change of sign far better than the volume's voxels do.
        # They also tell whether enclosed space is a solid that the method left hollow.
        undecided = ~inside & (states != "free")
        enclosed = self.occupancy.solid(queries) >= LIKELY
        rows = np.flatnonzero(undecided & (enclosed | (mesh_gaps < reach)))
        nearest = self._vertices.query(queries[rows], eps=0.1)[1]
        inside[rows] = dot(queries[rows] - self.mesh.vertices[nearest], self._normals[nearest]) < 0
        return np.where(inside, -gaps, gaps)

    @cached_property
    def _bvh(self) -> BVH:
        return BVH(self.record.completions[self._number])

    @cached_property
    def _vertices(self) -> KDTree:
        return KDTree(self.mesh.vertices, balanced_tree=False)

    @cached_property
    def _normals(self) -> np.ndarray:
        return mesh_normals(self.mesh.vertices, self.mesh.faces)[1]
