"""What the viewer draws for each setting of its controls. All of it is levelled, and in metres."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from amodal.geometry.meshes.mesh import (
    Mesh,
    cluster_vertices,
    keep_vertices,
    mesh_normals,
    split_long_edges,
)
from amodal.geometry.neighbours import PointGrid
from amodal.result.cutaway import Viewpoint, choose_viewpoint
from amodal.result.files.writers import POINT_FORMATS, WRITERS, Placement
from amodal.result.finishing.colors import confidence_colors, seen_or_guessed
from amodal.result.finishing.finisher import Finisher
from amodal.result.queries.spread import spread
from amodal.result.result import Result
from amodal.result.surface import Surface
from amodal.view.cubes import cubes

Coloring = Literal["Seen or guessed", "Confidence", "Where samples differ", "Scan colours"]

MOST_FACES = 700_000  # a room fits; a laptop's own graphics still turn it smoothly
MOST_POINTS = 400_000
WIDEST_SPREAD = 4  # tolerances, at the dark end of the colour scale
FLOOR_SHADE = 0.78
SUN = (0.5, 0.25, 0.83)
AS_IT_IS = Placement(1.0, np.ones(3), np.array([0.0, 1, 0]), (), 1.0, 0.0)  # glTF's own frame


@dataclass(frozen=True)
class Selection:
    completion: int = 0  # the best guess, then the samples
    coloring: Coloring = "Seen or guessed"
    least_confidence: float = 0.0
    cut: int | None = 0  # quarter turns from the first viewpoint; None keeps all the walls
    close_up: tuple[float, float] | None = None  # only about this spot, and in full detail


class Display:
    def __init__(self, result: Result) -> None:
        self.record, self._support = result.record, result.support
        self._finisher = Finisher(self.record, self._support)
        estimate = self.record.estimate
        self._meshes = (estimate.best, *estimate.samples)
        self.lightened = max(len(mesh.faces) for mesh in self._meshes) > MOST_FACES
        self.widest_spread = WIDEST_SPREAD * self.record.run.tolerance
        self._drawn = lru_cache(8)(self._prepare)
        self._drawn_spread = lru_cache(8)(self._spread_of_drawn)
        self._viewpoint = lru_cache(None)(self._choose_viewpoint)
        self.viewpoint = self._viewpoint(0)
        self.cuts = bool(np.isfinite(self.viewpoint.cut).any())
        self.best = self._drawn(0, None)
        vertices = self.best.vertices
        self.bounds = np.array([vertices.min(axis=0), vertices.max(axis=0)], float)
        self.size = float(np.linalg.norm(np.ptp(self.bounds, axis=0)))

    def mesh(self, selection: Selection) -> bytes | None:
        """As a GLB, unless nothing is left."""
        part = selection.completion, selection.close_up
        whole = self._drawn(*part)
        wanted = self._wanted(whole, selection)
        mesh = keep_vertices(whole, wanted)
        if not len(mesh.faces):
            return None

        def spread_of_kept() -> np.ndarray:
            spreads = replace(whole, confidence=self._drawn_spread(*part))
            return keep_vertices(spreads, wanted).confidence

        painted = self._finisher.painted(mesh)
        surface = Surface(
            mesh.vertices, mesh.faces, mesh.confidence, painted.observed, painted.colors
        )
        return self._glb(self._colored(surface, selection.coloring, spread_of_kept))

    def export(self, selection: Selection, format: str) -> bytes | None:
        """The same as the result would save it, in the scan's own frame and units."""
        record, number, light = self.record, selection.completion, format not in POINT_FORMATS
        mesh = self._around(self._meshes[number], selection.close_up)
        mesh = keep_vertices(mesh, self._wanted(mesh, selection))
        if not len(mesh.faces):
            return None
        # A download is one file, and an OBJ's texture would make it three.
        is_textured = selection.coloring == "Scan colours" and format == "glb"
        is_whole = len(mesh.faces) == len(self._meshes[number].faces)
        natural = replace(
            record,
            run=replace(record.run, colors="natural"),
            original=record.original if is_whole else None,
        )
        surface = Finisher(natural, self._support).surface(number, light, mesh)
        if not is_textured:
            metres = record.scan.frame.scale
            surface = self._colored(surface, selection.coloring, lambda: metres * surface.spread)
        return _encoded(surface, format, Placement.of(record.scan, record.crs))

    def scan(self, selection: Selection) -> tuple[np.ndarray, np.ndarray]:
        """Points and their colours. The browser does not light points, so they are shaded here."""
        rows = self._kept(self._support.points, selection)
        rows = np.random.default_rng(0).choice(rows, min(len(rows), MOST_POINTS), replace=False)
        points, mesh = self._support.points[rows], self._drawn(0, selection.close_up)
        lit = np.append(np.abs(mesh_normals(mesh.vertices, mesh.faces)[1] @ SUN), 0.5)
        vertex = PointGrid(mesh.vertices, 2 * self._support.reach).nearest(points)
        shade = (0.45 + 0.45 * lit[vertex]) * self._shade(points)
        return points, (shade[:, None] * self._support.colors[rows]).astype(np.uint8)

    def step(self, selection: Selection, step: int) -> bytes | None:
        """The voxels that the chain occupied, as a GLB."""
        estimate = self.record.estimate
        centres = estimate.steps[selection.completion][step]
        if not len(centres := centres[self._kept(centres, selection)]):
            return None
        vertices, faces, voxel = cubes(centres, estimate.volume.spacing, MOST_FACES // 6)
        seen = self._support.sees(centres)[voxel]
        certain = np.ones(len(seen), np.float32)
        return self._glb(Surface(vertices, faces, certain, seen, seen_or_guessed(seen)))

    def _glb(self, part: Surface) -> bytes | None:
        colors = (self._shade(part.vertices)[:, None] * part.colors).astype(np.uint8)
        shaded = Surface(part.vertices, part.faces, part.confidence, part.observed, colors)
        return _encoded(shaded, "glb", AS_IT_IS)

    def _shade(self, points: np.ndarray) -> np.ndarray:
        """Under distant lights a table's top would look just like the floor below it."""
        bottom, top = self.bounds[:, 2]
        return np.interp(points[:, 2], [bottom, min(bottom + 0.7, top)], [FLOOR_SHADE, 1])

    def _wanted(self, mesh: Mesh, selection: Selection) -> np.ndarray:
        is_sure = mesh.confidence >= selection.least_confidence
        return is_sure & self._uncut(mesh.vertices, selection)

    def _colored(
        self, surface: Surface, coloring: Coloring, measure_spread: Callable[[], np.ndarray]
    ) -> Surface:
        """From a surface in natural colours."""
        colors = surface.colors
        if coloring == "Confidence":
            colors = confidence_colors(surface.confidence)
        elif coloring == "Where samples differ":
            colors = confidence_colors(1 - measure_spread() / self.widest_spread)
        elif coloring == "Seen or guessed":
            colors = seen_or_guessed(surface.observed)
        arrays = surface.vertices, surface.faces, surface.confidence, surface.observed
        return Surface(*arrays, colors, original=surface.original)

    def _kept(self, points: np.ndarray, selection: Selection) -> np.ndarray:
        return np.flatnonzero(
            self._uncut(points, selection) & self._near(points, selection.close_up)
        )

    def _uncut(self, points: np.ndarray, selection: Selection) -> np.ndarray:
        if selection.cut is None:
            return np.ones(len(points), bool)
        return self._viewpoint(selection.cut).shows(points)

    def _near(self, points: np.ndarray, spot: tuple[float, float] | None) -> np.ndarray:
        """Within the square about a spot that holds its share of the faces that can be drawn."""
        if spot is None:
            return np.ones(len(points), bool)
        best = self._meshes[0]
        few = best.vertices[:: 1 + len(best.vertices) // 10_000]
        reach = np.quantile(_gaps(few, spot), min(0.9 * MOST_FACES / len(best.faces), 1))
        return _gaps(points, spot) <= reach

    def _around(self, mesh: Mesh, spot: tuple[float, float] | None) -> Mesh:
        return mesh if spot is None else keep_vertices(mesh, self._near(mesh.vertices, spot))

    def _prepare(self, completion: int, spot: tuple[float, float] | None) -> Mesh:
        mesh, cell = self._around(self._meshes[completion], spot), self.record.estimate.cell
        if self.record.run.max_faces:  # cutting goes by vertices, which a light mesh lacks
            mesh = split_long_edges(mesh, max(4 * cell, np.ptp(mesh.vertices) / 100))
        while len(mesh.faces) > MOST_FACES:
            cell *= 1.05 * np.sqrt(len(mesh.faces) / MOST_FACES)
            mesh = cluster_vertices(mesh, cell)
        return mesh

    def _spread_of_drawn(self, completion: int, spot: tuple[float, float] | None) -> np.ndarray:
        return spread(self._drawn(completion, spot).vertices, self.record.completions, completion)

    def _choose_viewpoint(self, turns: int) -> Viewpoint:
        mesh, floor = self._drawn(0, None), self.record.scan.findings.floor
        facing, observed = (
            mesh_normals(mesh.vertices, mesh.faces)[1],
            self._support.sees(mesh.vertices),
        )
        azimuth = self.viewpoint.azimuth + 90 * turns if turns else None
        return choose_viewpoint(mesh.vertices, facing, observed, floor, azimuth)


def _gaps(points: np.ndarray, spot: tuple[float, float]) -> np.ndarray:
    return np.maximum(np.abs(points[:, 0] - spot[0]), np.abs(points[:, 1] - spot[1]))


def _encoded(surface: Surface, format: str, placement: Placement) -> bytes | None:
    if not len(surface.faces):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"shown.{format}")
        WRITERS[format](path, surface, placement)
        return path.read_bytes()
