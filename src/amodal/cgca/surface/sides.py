"""Which side of a closed wrap to keep: all of it but what faces into a solid.

A wall keeps one side, and a board with air on both sides keeps two. Each patch that is cut off
leaves an open boundary, so the evidence for it has to outweigh that boundary's length.
"""

from collections.abc import Callable

import numba
import numpy as np

from amodal.geometry.components import connected_components
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.points import dot

# Evidence is a difference in the probability of a solid, between behind a vertex and ahead of it.
_IN_AIR = 0.2  # for both sides of a sheet with no solid near it
_NEAR_SOLID = 0.6  # the sum of the two probabilities at which that has faded to nothing
_TIE = 0.01  # for both sides of any sheet, so that one of them always stays
_CLEAR = 0.3  # evidence that leaves no doubt that the other side goes
_APART, _LONE = 0.35, 0.4  # voxels from any open side, and the evidence for what lies farther
_ROUNDS = 3  # of averaging the evidence over neighbours
_BOUNDARY_COST = 0.4  # in evidence, of each face that is cut through

Sampler = Callable[[np.ndarray], np.ndarray]


def open_side(
    feet: np.ndarray, normals: np.ndarray, faces: np.ndarray, solid: Sampler, seen: Sampler
) -> tuple[np.ndarray, np.ndarray]:
    """The faces to keep, and for each vertex from 0 to 1, how surely its other side is kept too.

    `feet` are the surface's points under the wrap's vertices, in voxels.
    """
    component = connected_components(faces, len(feet))
    attached = (np.bincount(component, seen(feet)) > 0)[component]
    behind, ahead = solid(feet - normals), solid(feet + normals)
    in_air = (1 - (ahead + behind) / _NEAR_SOLID).clip(0)
    evidence = averaged(behind - ahead + _IN_AIR * in_air + _TIE, faces, _ROUNDS)
    kept = evidence > 0
    for label in (False, True):
        kept ^= _outweighed(faces, kept == label, np.abs(evidence))
    # Where the wrap is thick its sides are two surfaces, as a cupboard's back is beside a wall.
    cut = np.flatnonzero(~kept & attached)
    lone = cut[_stand_apart(feet[cut], normals[cut], feet[kept])]
    kept[lone], evidence[lone] = True, _LONE
    kept ^= _outweighed(faces, kept, np.abs(evidence))
    two_sided = (1 - np.abs(behind - ahead) / _CLEAR).clip(0)
    return faces.compress(_corners(faces, kept & attached) == 3, axis=0), two_sided


def _stand_apart(feet: np.ndarray, normals: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which points lie off the others' surface, and not just between its samples."""
    nearest = PointGrid(others, 2 * _APART).nearest(feet)
    apart = nearest < 0
    near = np.flatnonzero(~apart)
    apart[near] = np.abs(dot(feet[near] - others[nearest[near]], normals[near])) > _APART
    return apart


def _corners(faces: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """How many marked corners each face has."""
    corners = marked.view(np.uint8).take(faces)
    return corners[:, 0] + corners[:, 1] + corners[:, 2]


def _outweighed(faces: np.ndarray, marked: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The connected patches of marked vertices whose boundaries cost more than they are worth."""
    counts = _corners(faces, marked)
    patch = connected_components(faces.compress(counts == 3, axis=0), len(marked))
    cut = faces.compress((counts == 1) | (counts == 2), axis=0).ravel()
    lengths = np.bincount(patch[cut], minlength=patch.max() + 1) / 1.5
    return marked & (np.bincount(patch, evidence) < _BOUNDARY_COST * lengths)[patch]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def averaged(values: np.ndarray, faces: np.ndarray, rounds: int) -> np.ndarray:
    """Each round gives a vertex the mean over the corners of the faces round it."""
    values, sums = values.copy(), np.empty((len(values), 2), np.float32)
    for _ in range(rounds):
        sums[:] = 0
        for face in range(len(faces)):
            total = values[faces[face, 0]] + values[faces[face, 1]] + values[faces[face, 2]]
            for corner in range(3):
                sums[faces[face, corner], 0] += total
                sums[faces[face, corner], 1] += np.float32(3)
        for vertex in range(len(values)):
            values[vertex] = sums[vertex, 0] / sums[vertex, 1]
    return values
