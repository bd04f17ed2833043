"""From the sheets of one object to a closed solid that stands. Levelled, and in metres."""

from dataclasses import replace

import numpy as np
import trimesh
from manifold3d import Manifold
from manifold3d import Mesh as ManifoldMesh
from scipy.spatial import ConvexHull, KDTree

from amodal.geometry.free_space import FreeSpace
from amodal.geometry.meshes.mesh import Mesh, keep_faces
from amodal.geometry.meshes.solids import solid_behind
from amodal.result.objects.facets import Facets
from amodal.result.objects.segmentation import Footing
from amodal.result.objects.winding import winding_number

FINENESS = 0.6  # of the estimate's cell, for the grid's step
FEWEST_STEPS, MOST_NODES = 30, 250_000  # along an object, and in its grid
FILLET, MOST_HEM = 3.0, 0.3  # cells, and a share of the object's height
LOW_PARTS = 0.04  # of the vertices: if more lie low and beyond the fillet, they are real
SKIRT = 2.5  # steps: the sheets go on this far down, and the solid is then cut flat
ENCLOSED = 0.55  # the winding number behind a lone sheet comes near to a half
TILT = 0.06  # radians that an object should lean before it falls
MOST_PROPS = 4
PROP_WIDTH = 2.2  # steps
UPRIGHT = 3.0  # a leg is preferred to a foot, up to this many times as long


def standing_solid(sheets: Mesh, footing: Footing, cell: float, free: FreeSpace) -> Mesh:
    """It has a flat base, with its centre of mass over that. `free` is what was seen empty."""
    extent = np.ptp(sheets.vertices, axis=0) + cell
    step = min(FINENESS * cell, float(extent.max()) / FEWEST_STEPS)
    step = max(step, float(extent.prod() / MOST_NODES) ** (1 / 3))
    closed = _closed(_with_skirt(sheets, footing, cell, step), footing.base, step, free)
    solid = as_manifold(closed).trim_by_plane((0, 0, 1), footing.base)
    for _ in range(MOST_PROPS):
        if solid.is_empty() or (prop := _prop(as_trimesh(solid), footing.base, step)) is None:
            break
        solid = (solid + prop).trim_by_plane((0, 0, 1), footing.base)
    shape = as_trimesh(solid)
    nearest = KDTree(closed.vertices).query(shape.vertices, distance_upper_bound=2 * step)[1]
    confidence = np.append(closed.confidence, np.float32(0))[nearest]
    return Mesh(np.array(shape.vertices, np.float32), np.array(shape.faces, np.int32), confidence)


def _with_skirt(sheets: Mesh, footing: Footing, cell: float, step: float) -> Mesh:
    """Cut above the fillet that a completion leaves at its foot, and drawn straight down."""
    rise, plan = footing.plane.rise(sheets.vertices), sheets.vertices[:, :2]
    hem = min(FILLET * cell, MOST_HEM * rise.max())
    gaps = KDTree(plan[rise >= hem]).query(plan[rise < hem], distance_upper_bound=FILLET * cell)[0]
    if np.isinf(gaps).sum() > LOW_PARTS * len(rise):  # such as a swivel chair's star
        hem = 0
    hem = max(hem, footing.plane.margin, rise.min() + step)
    low = (rise < hem) | (sheets.vertices[:, 2] < footing.base)
    vertices = sheets.vertices.copy()
    vertices[low, 2] = footing.base - SKIRT * step
    return keep_faces(replace(sheets, vertices=vertices), ~low[sheets.faces].all(axis=1))


def _closed(sheets: Mesh, base: float, step: float, free: FreeSpace) -> Mesh:
    # With its mirror image in the plane, an object has no hole underneath.
    facets = Facets.of(sheets, step)
    above = facets.centres[:, 2] > base - step
    points, areas = facets.centres[above], (facets.normals * facets.areas[:, None])[above]
    flip, shift = np.array([1, 1, -1]), np.array([0, 0, 2 * (base - step)])
    winding = winding_number(
        np.vstack([points, shift + flip * points]), np.vstack([areas, flip * areas]), 2 * step
    )
    return solid_behind(
        sheets,
        step,
        bulk=lambda at: np.where(free.contains(at), step, (ENCLOSED - winding(at)) * 4 * step),
        beyond=lambda at: base - 2 * step - at[:, 2],
        confidence=lambda at: np.zeros(len(at)),
    )


def _prop(shape: trimesh.Trimesh, base: float, step: float) -> Manifold | None:
    """A leg or a foot on the side that the solid would fall to, or None if it stands as it is.

    The real thing stood, so it has something there that the completion lacks.
    """
    centre, points = shape.center_mass, np.asarray(shape.vertices)
    plan, feet = points[:, :2] - centre[:2], points[:, 2] < base + step / 100
    spot = np.array([*centre[:2], base])
    if feet.sum() >= 3:
        sides = ConvexHull(plan[feet], qhull_options="QJ").equations
        reach = (plan @ sides[:, :2].T).max(axis=0)
        wanted = np.minimum(TILT * (centre[2] - base), reach / 2)
        worst = (wanted + sides[:, 2]).argmax()
        if wanted[worst] + sides[worst, 2] <= 0:
            return None
        spot[:2] += sides[worst, :2] * min(2 * wanted[worst], 0.8 * reach[worst])
    anchor = points[np.linalg.norm((points - spot) * [UPRIGHT, UPRIGHT, 1], axis=1).argmin()]
    end = Manifold.cube((PROP_WIDTH * step,) * 3, center=True)
    return Manifold.batch_hull([end.translate(spot), end.translate(anchor)])


def as_manifold(closed: Mesh) -> Manifold:
    return Manifold(ManifoldMesh(closed.vertices, closed.faces.astype(np.uint32)))


def as_trimesh(solid: Manifold) -> trimesh.Trimesh:
    mesh = solid.to_mesh()
    return trimesh.Trimesh(np.array(mesh.vert_properties), np.array(mesh.tri_verts), process=False)
