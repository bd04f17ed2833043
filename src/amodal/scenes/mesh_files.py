"""Reading and checking a user's meshes."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.geometry.points import bounds_of
from amodal.scenes import furniture
from amodal.scenes.pieces import areas

SMALLEST, LARGEST = 0.03, 6.0  # metres, of a mesh's longest side
LARGEST_AREA = 500  # square metres
# Categories beyond furniture, named for where a thing is found. They come in any size.
THINGS = ("tabletop", "floor", "wall", "plant", "figure", "vehicle", "building")


def category_of(mesh: Path) -> str:
    return mesh.parent.name if mesh.parent.name in (*furniture.CATEGORIES, *THINGS) else "other"


def read_triangles(path: Path) -> np.ndarray:
    """A mesh file's (t, 3, 3) triangles. Errors do not name the file."""
    import trimesh

    try:
        triangles = np.array(
            trimesh.load_mesh(path, process=False, skip_materials=True).triangles, float
        )
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise InputError(f"not a readable mesh ({error})") from error
    if len(triangles) == 0:
        raise InputError("it has no triangles")
    if not np.isfinite(triangles).all():
        raise InputError("some of its vertices are not finite")
    return triangles


def check_size(triangles: np.ndarray) -> None:
    low, high = bounds_of(triangles)
    if not SMALLEST <= (longest := (high - low).max()) <= LARGEST:
        raise InputError(f"it is {longest:.3g} m long, not {SMALLEST} to {LARGEST}; check --units")
    if (area := areas(triangles).sum()) > LARGEST_AREA:
        raise InputError(f"it has {area:.0f} m² of surface; the limit is {LARGEST_AREA}")
