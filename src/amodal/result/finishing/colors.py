"""The colours of vertices: the scan's own carried into guessed surface, or ones that inform."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from amodal.geometry.meshes.mesh import Mesh, mesh_normals
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot, edges
from amodal.geometry.voxel_grid import group_cells, group_means
from amodal.result.support import Support
from amodal.result.surface import GUESS_COLOR, SEEN_COLOR

PLAIN = np.array([GUESS_COLOR, SEEN_COLOR], np.uint8)
# From doubt to certainty. Lightness rises throughout, so the order needs no colour vision.
RAMP = np.array([(128, 24, 72), (208, 56, 56), (246, 136, 48), (248, 208, 104), (226, 246, 240)])
CREASE = 20.0  # an edge conducts e^(-CREASE (1 - cosine)) of what it would on a plane
LEAST_CONDUCTANCE = 1e-3
LEAK = 1e-7  # towards the nearest point's colour, which settles pieces that touch nothing seen
FOOTPRINT = 0.7  # cells
CLUSTER = 3  # cells
MOST_CLUSTERS = 200_000
SWEEPS = 10


def seen_or_guessed(observed: np.ndarray) -> np.ndarray:
    """(n, 3) colours that tell the two apart."""
    return PLAIN.take(observed, axis=0)


def confidence_colors(confidence: np.ndarray) -> np.ndarray:
    """(n, 3) uint8: dark red at 0, through orange, to near white at 1."""
    steps = np.linspace(0, 1, len(RAMP))
    return np.stack([np.interp(confidence, steps, band) for band in RAMP.T], 1).astype(np.uint8)


def guesses_in_blue(colors: np.ndarray, observed: np.ndarray) -> np.ndarray:
    return np.where(observed[:, None], colors, PLAIN[0])


def natural_colors(mesh: Mesh, witnesses: np.ndarray, support: Support, cell: float) -> np.ndarray:
    """Harmonic inpainting over the mesh, with anisotropic conductance (Perona and Malik 1990).

    Little colour crosses a crease, so the floor under a sofa takes the floor's and not the sofa's.
    It is solved exactly on clusters of vertices, and then smoothed: two levels of multigrid.
    """
    colors, guessed = support.colors.take(witnesses, axis=0), witnesses < 0
    if not support.has_colors:
        return colors
    # The mean of the points about a vertex, where it has any, since one alone would alias.
    (seen,) = np.nonzero(~guessed)
    owners = PointGrid(mesh.vertices[seen], FOOTPRINT * cell).nearest(support.points)
    owned, labels = np.unique(owners[owners >= 0], return_inverse=True)
    colors[seen[owned]] = group_means(support.colors[owners >= 0], labels, len(owned)).round()
    if not guessed.any():
        return colors
    normals = mesh_normals(mesh.vertices, mesh.faces)[1]
    links = _conductances(mesh.faces, normals, guessed)
    among, degrees = links[:, guessed], links.sum(axis=1) + 1e-12
    inflow = links @ (colors * ~guessed[:, None]).astype(np.float32)

    positions = mesh.vertices[guessed]
    labels, firsts = _clusters(positions, normals[guessed], CLUSTER * cell)
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    between = members @ among @ members.T
    system = sparse.diags_array(members @ (degrees + LEAK)) - between
    nearest = support.colors[support.nearest(positions[firsts])][labels]
    solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    fill = solver.solve(members @ (inflow + LEAK * nearest))[labels]
    for _ in range(SWEEPS):
        fill = 0.2 * fill + 0.8 * (among @ fill + inflow + 1e-12 * fill) / degrees[:, None]
    colors[guessed] = fill.round().clip(0, 255)
    return colors


def _conductances(faces: np.ndarray, normals: np.ndarray, guessed: np.ndarray) -> sparse.csr_array:
    """From each guessed vertex to every vertex."""
    starts, ends = edges(faces.compress(guessed[faces].any(axis=1), axis=0))
    cosines = dot(normals.take(starts, axis=0), normals.take(ends, axis=0)).astype(float)
    weights = np.maximum(np.exp(CREASE * (cosines - 1)), LEAST_CONDUCTANCE)
    one_way = sparse.csr_array((weights, (starts, ends)), shape=(len(normals),) * 2)
    return (one_way + one_way.T).tocsr()[guessed]


def _clusters(
    positions: np.ndarray, normals: np.ndarray, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Vertices in one cube that face about the same way."""
    size *= max(len(positions) / (MOST_CLUSTERS * CLUSTER**2), 1) ** 0.5
    apart = np.ptp(positions) + 2 * size
    return group_cells(positions + apart * np.rint(1.5 * normals).astype(float), size)
