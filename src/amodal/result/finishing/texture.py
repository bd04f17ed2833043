"""The scan's colours baked into a texture, so that a light mesh keeps the scan's look.

The atlas is a box projection: a chart is a connected part of the mesh that faces along one axis,
within one cube. Rooms and furniture suit that, and it takes a hundredth of the time of an
optimised unwrapping.
"""

import numpy as np
from PIL import Image

from amodal.geometry.components import connected_components
from amodal.geometry.meshes.mesh import Mesh, mesh_normals
from amodal.geometry.meshes.rasteriser import rasterise
from amodal.geometry.meshes.sampling import interpolate
from amodal.geometry.voxel_grid import group_cells
from amodal.result.support import Support
from amodal.result.surface import Texture

TEXEL = 0.7  # of the scan's spacing
LARGEST = 4096  # texels along a side, which every graphics card and phone takes
CUBE = 128  # texels: small charts pack well, and cannot wind over themselves
MARGIN = 2  # texels round a chart, so that filtering stays within its colours
BLOCK = 2**20  # texels that are coloured at a time


def bake(mesh: Mesh, colors: np.ndarray, support: Support, spacing: float) -> Texture | None:
    """Observed texels take a point's colour, and guessed ones blend the vertices' `colors`.

    None if the mesh has too many charts for one image.
    """
    texel = TEXEL * spacing
    while True:
        sources, corners, flat, charts = _unwrap(mesh, CUBE * texel)
        pixels, (width, height) = _pack(flat / texel, charts)
        if (excess := max(width, height) / LARGEST) <= 1:
            break
        if texel > 100 * spacing:
            return None
        texel *= 1.1 * excess
    flat_points = np.c_[pixels, np.zeros(len(pixels))].astype(np.float32)
    _, owner, weights = rasterise(flat_points, corners, height, width)
    image, covered = np.empty((height * width, 3), np.uint8), owner.ravel() >= 0
    image[:] = colors.mean(axis=0)
    values = np.c_[mesh.vertices, colors].astype(np.float32)
    for block in np.array_split(np.flatnonzero(covered), 1 + covered.sum() // BLOCK):
        faces = mesh.faces.take(owner.ravel()[block], axis=0)
        blend = interpolate(values, faces, weights.reshape(-1, 2).take(block, axis=0))
        rows = support.witnesses(blend[:, :3])
        image[block] = np.where(rows[:, None] < 0, blend[:, 3:] + 0.5, support.colors[rows])
    # A chart may be thinner than a texel, and so cover the centre of none.
    homes = np.rint(pixels).astype(int) @ [1, width]
    bare = ~covered[homes]
    image[homes[bare]], covered[homes] = colors[sources[bare]], True
    _dilate(image, covered, width)
    uv = ((pixels + 0.5) / (width, height)).astype(np.float32)
    return Texture(Image.fromarray(image.reshape(height, width, 3)), uv, corners, sources)


def _unwrap(mesh: Mesh, cube: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Vertices split at seams: their sources, the faces over them, their places and charts."""
    of_faces, of_vertices = mesh_normals(mesh.vertices, mesh.faces)
    # Smoother normals give fewer charts, and serve wherever they foreshorten a face but little.
    rows, smooth = np.arange(len(of_faces)), of_vertices[mesh.faces].sum(axis=1)
    axis = np.abs(smooth).argmax(axis=1)
    axis = np.where(np.abs(of_faces[rows, axis]) > 0.4, axis, np.abs(of_faces).argmax(axis=1))
    cubes = group_cells(mesh.vertices[mesh.faces].mean(axis=1), cube).labels.astype(np.int64)
    kind = 6 * cubes + 2 * axis + (of_faces[rows, axis] < 0)
    keys, corners = np.unique(kind[:, None] << 32 | mesh.faces, return_inverse=True)
    sources, corners = keys & 0xFFFFFFFF, corners.reshape(-1, 3).astype(np.int32)
    across = ((keys[:, None] >> 32) % 6 // 2 + [1, 2]) % 3
    flat = mesh.vertices[sources[:, None], across].astype(float)
    return sources, corners, flat, connected_components(corners, len(keys))


def _pack(flat: np.ndarray, charts: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """The charts' boxes on shelves, tallest first: each vertex's texel, and the image's size."""
    order = np.argsort(charts, kind="stable")
    firsts = np.flatnonzero(np.diff(charts[order], prepend=-1))
    low, high = np.minimum.reduceat(flat[order], firsts), np.maximum.reduceat(flat[order], firsts)
    sizes = np.ceil(high - low).astype(int) + 2 * MARGIN + 1
    width = max(int(1.1 * np.sqrt(sizes.prod(axis=1).sum())), sizes[:, 0].max())
    places, x, y, height = np.empty_like(sizes), 0, 0, 0
    for chart in np.argsort(-sizes[:, 1], kind="stable"):
        wide, tall = sizes[chart].tolist()
        if x + wide > width:
            x, y = 0, height
        places[chart], x, height = (x, y), x + wide, max(height, y + tall)
    return flat + (places + MARGIN - low)[charts], (int(width), height)


def _dilate(image: np.ndarray, covered: np.ndarray, width: int) -> None:
    """Spread the charts' colours into their margins. Both arrays run row after row."""
    for step in (1, -1, width, -width) * MARGIN:
        (bare,) = np.nonzero(~covered & np.roll(covered, step))
        image[bare], covered[bare] = image[(bare - step) % len(image)], True
