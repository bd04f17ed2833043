"""A scene as the networks learn from it: voxels of its scan and its truth."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from amodal.cgca.networks import octants
from amodal.cgca.networks.layout import hints_of
from amodal.geometry.free_space import seen_empty
from amodal.geometry.points import bounds_of
from amodal.scenes import Scene
from amodal.training.data.nearest import nearness, surface_vectors
from amodal.training.data.sides import inside

# The bits of a voxel's label. The lowest two count the NEAR_DISTANCES that reach a surface.
NEARNESS, OCCUPIED, SOLID, SEEN_EMPTY = 3, 4, 8, 16
UNKNOWN, SIDE_UNKNOWN = 32, 64  # with no truth: nothing can be said of it; SOLID cannot

# A surface on the border of two voxels occupies both, or a model might choose neither.
_MARGIN = 0.1
_PADDING, _LEAST_SIDE = 5, 56
_SMALLEST_ROOM = 16_000  # voxels; smaller enclosed spaces are the insides of furniture
_QUERIES = 10_000
_OCTANT_CENTRES = np.indices((2, 2, 2)).reshape(3, 8).T / 2 + 0.25


@dataclass(frozen=True)
class Example:
    """Positions and vectors are in voxels from the corner of `labels`."""

    labels: np.ndarray  # (x, y, z) uint8
    scan: tuple[np.ndarray, np.ndarray]  # cells and octants
    truth: tuple[np.ndarray, np.ndarray]
    # A query point near the surface, the vector to the surface and, for a signed field, its sign.
    queries: np.ndarray
    anchors: np.ndarray  # (n, 3) cells to centre windows on: scanned furniture, if any
    bounds: np.ndarray  # (2, 3) the lowest and highest cell that windows should cover
    corner: np.ndarray  # in metres
    hints: np.ndarray


def make_example(
    scene: Scene, voxel: float, rng: np.random.Generator, chained: bool, signed: bool = False
) -> Example:
    """Voxelise a scene. Only `chained` examples, which start chains, get queries.

    `voxel` is the model's own, which the scene's `voxel_scale` multiplies.
    """
    voxel *= scene.voxel_scale
    low, high = bounds_of(scene.points)
    sides = np.maximum(np.ceil((high - low) / voxel) + 2 * _PADDING, _LEAST_SIDE).astype(int)
    shape = (int(sides[0]), int(sides[1]), int(sides[2]))
    corner = ((low + high - (sides + rng.random(3) - 0.5) * voxel) / 2).astype(np.float32)
    scale = np.float32(1 / voxel)
    points, scan = (scene.points - corner) * scale, (scene.scan - corner) * scale
    scan = scan[((scan >= 0) & (scan < sides)).all(1)]

    occupied = octants.occupancy(points, shape, _MARGIN)
    truth = octants.summarise(points, occupied)
    labels = nearness(*truth, shape) | occupied * np.uint8(OCCUPIED)
    solid = _solid(occupied, scene.behind_shell(corner, shape, voxel))
    labels |= solid * np.uint8(SOLID)
    if scene.sensors is not None:
        labels |= seen_empty(scene.scan, scene.sensors, corner, shape, voxel) * np.uint8(SEEN_EMPTY)

    furniture = np.flatnonzero(scene.furniture)
    queries = np.empty((0, 6), np.float32)
    if chained:
        seeds = rng.integers(len(points), size=_QUERIES)
        if len(furniture):
            seeds[::2] = rng.choice(furniture, _QUERIES // 2)
        seeds.sort()  # neighbours in memory
        spread = rng.choice([0.4, 0.8], (_QUERIES, 1))
        positions = points[seeds] + (spread * rng.normal(size=(_QUERIES, 3))).clip(-2, 2)
        positions = positions.astype(np.float32)
        triangles = (scene.triangles - corner) * scale
        vectors = surface_vectors(positions, seeds, points, scene.faces, triangles)
        queries = np.hstack([positions, vectors])
        if signed:
            queries = np.c_[queries, 1 - 2 * inside(scene, corner + voxel * positions)]
            centres = (truth[0][:, None] + _OCTANT_CENTRES).reshape(-1, 3)
            sides_of_octants = inside(scene, corner + voxel * centres).reshape(-1, 8, 1)
            truth = truth[0], np.concatenate([truth[1], sides_of_octants], axis=2)

    cells, summary = octants.voxelise(scan, shape)
    pieces = octants.occupancy(points[furniture[::4]], shape, 0.0)
    anchors = cells[pieces[tuple(cells.T)]]
    anchors = anchors if len(anchors) else cells
    # A window that followed a lone object's truth would give away where its missing part is.
    bounds = bounds_of(cells if len(cells) and scene.furniture.all() else truth[0]).astype(int)
    hints = hints_of(scene.voxel_scale, scene.up_is_known)
    return Example(labels, (cells, summary), truth, queries, anchors, bounds, corner, hints)


def _solid(occupied: np.ndarray, behind_shell: np.ndarray) -> np.ndarray:
    spaces, _ = ndimage.label(~(occupied | behind_shell))
    sizes = 8 * np.bincount(spaces[::2, ::2, ::2].ravel(), minlength=spaces.max() + 1)
    solid = sizes < _SMALLEST_ROOM
    solid[0] = True
    return solid[spaces] & ~occupied
