"""One picture of a result: the scan, the completion and its confidence, side by side."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from amodal.geometry.meshes.mesh import mesh_normals, split_long_edges
from amodal.geometry.neighbours import PointGrid
from amodal.geometry.voxel_grid import group_cells
from amodal.result.cutaway import choose_viewpoint
from amodal.result.finishing.colors import confidence_colors as confidence_colors
from amodal.result.finishing.colors import guesses_in_blue
from amodal.result.record import Record
from amodal.result.rendering import Camera, render_each, render_points
from amodal.result.support import Support
from amodal.result.surface import GUESS_COLOR

PANEL = (640, 540)
CAPTION = 76  # pixels under each panel
DARKEST = 130  # a scan's median colour is raised to this, in the picture only
INK, FAINT_INK = (34, 38, 46), (104, 110, 122)


def draw_preview(record: Record, support: Support) -> Image.Image:
    mesh = record.estimate.best
    if record.run.max_faces:  # cutting away goes by vertices, which a light mesh has too few of
        mesh = split_long_edges(mesh, max(2 * support.reach, np.ptp(mesh.vertices) / 200))
    witnesses, exposure = support.witnesses(mesh.vertices), _exposure(support.colors)
    observed = witnesses >= 0
    colors = guesses_in_blue(exposure[support.colors[witnesses]], observed)
    _, normals = mesh_normals(mesh.vertices, mesh.faces)
    view = choose_viewpoint(mesh.vertices, normals, observed, record.scan.findings.floor)
    shown = view.shows(mesh.vertices)
    faces = mesh.faces[shown[mesh.faces[:, 0]] & shown[mesh.faces[:, 1]] & shown[mesh.faces[:, 2]]]
    kept = np.flatnonzero(view.shows(support.points))
    framed = np.concatenate([mesh.vertices[shown], support.points[kept]], dtype=np.float32)
    camera = Camera.framing(framed, view.azimuth, view.elevation, PANEL)

    kept = kept[group_cells(support.points[kept], 1.5 / camera.zoom).firsts]  # more would not show
    points = support.points[kept].astype(np.float32)
    # A point takes its normal from the mesh, and faces the camera where no vertex is near.
    vertex = PointGrid(mesh.vertices, 1.5 * support.reach).nearest(points)
    facing = np.vstack([normals, camera.axes[2]], dtype=np.float32).take(vertex, axis=0)
    radii = np.maximum(_radii(points, support.reach), 1.5 / camera.zoom)
    panels = [
        render_points(points, facing, radii, exposure[support.colors[kept]], camera),
        *render_each(mesh.vertices, faces, [colors, confidence_colors(mesh.confidence)], camera),
    ]
    return _lay_out(panels, record.run.tolerance)


def _exposure(colors: np.ndarray) -> np.ndarray:
    """A table of 256 values that brightens a scan too dark for its shading to show."""
    middle = np.clip(np.median(colors[::16].max(axis=1)), 8, DARKEST)
    gamma = np.log(DARKEST / 255) / np.log(middle / 255)
    return (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)


def _radii(points: np.ndarray, reach: float) -> np.ndarray:
    """Sparse points are drawn larger, up to the area that they count as having observed."""
    cells = group_cells(points, 3 * reach).labels
    return np.minimum(4 * reach / np.sqrt(np.bincount(cells)), reach)[cells]


def _lay_out(panels: list[Image.Image], tolerance: float) -> Image.Image:
    width, height = PANEL
    picture = Image.new("RGB", (len(panels) * width, height + CAPTION), "white")
    pen = ImageDraw.Draw(picture)
    large, small = ImageFont.load_default(24), ImageFont.load_default(16)
    for place, title in enumerate(["Scan", "Completed", "Confidence"]):
        picture.paste(panels[place], (place * width, 0))
        pen.text(((place + 0.5) * width, height + 14), title, INK, large, anchor="mm")

    line = height + 48
    pen.text((0.5 * width, line), "what the sensor saw", FAINT_INK, small, anchor="mm")
    pen.text((1.5 * width, line), "blue is guessed", GUESS_COLOR, small, anchor="mm")
    middle = int(2.5 * width)
    bar = np.tile(confidence_colors(np.linspace(0, 1, 120)), (12, 1, 1))
    picture.paste(Image.fromarray(bar), (middle + 80, line - 6))
    meaning = f"probability of being within {100 * tolerance:.3g} cm:   0"
    pen.text((middle + 72, line), meaning, FAINT_INK, small, anchor="rm")
    pen.text((middle + 208, line), "1", FAINT_INK, small, anchor="lm")
    return picture
