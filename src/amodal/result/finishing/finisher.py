"""Surfaces from a record's meshes. They are made when first asked for, and never stored."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from amodal.geometry.meshes.mesh import Mesh, drop_unused_vertices
from amodal.geometry.meshes.simplification import simplify
from amodal.options import Colors
from amodal.result.finishing.colors import confidence_colors, guesses_in_blue, natural_colors
from amodal.result.finishing.joining import join
from amodal.result.finishing.texture import bake
from amodal.result.original import Original
from amodal.result.queries.spread import spread
from amodal.result.record import Record
from amodal.result.support import Support
from amodal.result.surface import SEEN_COLOR, Surface

AUTO_ERROR = (0.08, 0.2)  # cells: the least and the most, between which it is the scan's noise
HEAVY = 250_000  # faces: a smaller mesh has less to gain, and "auto" is gentler with it
LONGEST_EDGE = (4, 16)  # cells, in the smallest mesh and in a heavy one
# How far interpolation may be from a removed vertex's own values.
OBSERVED_SLACK = 0.2
COLOR_SLACK = (2, 0.05)  # levels, and a share of the value: the eye sees ratios


@dataclass(frozen=True)
class Painted:
    """A levelled mesh, with what the scan says of each vertex."""

    mesh: Mesh
    observed: np.ndarray
    colors: np.ndarray  # natural ones

    def part(self, kept: np.ndarray, faces: np.ndarray) -> "Painted":
        mesh = Mesh(self.mesh.vertices[kept], faces, self.mesh.confidence[kept])
        return Painted(mesh, self.observed[kept], self.colors[kept])

    def colored(self, choice: Colors) -> np.ndarray:
        if choice == "confidence":
            return confidence_colors(self.mesh.confidence)
        return guesses_in_blue(self.colors, self.observed) if choice == "guessed" else self.colors


@dataclass(frozen=True)
class Finisher:
    record: Record
    support: Support

    def surface(self, number: int, light: bool = True, cut: Mesh | None = None) -> Surface:
        """Of the best guess, which is number 0, or of a sample; or of a part `cut` from it."""
        record, run = self.record, self.record.run
        whole = self.painted(cut or (record.estimate.best, *record.estimate.samples)[number])
        if record.original is not None:
            return self._filled(record.original, whole, number, light)
        part = self.lightened(whole) if light else whole
        mesh, frame, colors = part.mesh, record.scan.frame, part.colored(run.colors)
        is_textured = run.colors == "natural" and self.support.has_colors
        spacing = record.scan.findings.spacing
        return Surface(
            partial(frame.to_scan, mesh.vertices),
            mesh.faces,
            mesh.confidence,
            part.observed,
            colors,
            spread=partial(spread, mesh.vertices, record.completions, number, frame.scale),
            texture=partial(bake, mesh, colors, self.support, spacing) if is_textured else None,
        )

    def painted(self, mesh: Mesh) -> Painted:
        witnesses = self.support.witnesses(mesh.vertices)
        colors = natural_colors(mesh, witnesses, self.support, self.record.estimate.cell)
        return Painted(mesh, witnesses >= 0, colors)

    @property
    def errors(self) -> tuple[float, float]:
        """In metres: the most that simplifying may move observed surface, and guessed surface."""
        run = self.record.run
        if run.simplify != "auto":
            return run.simplify, run.simplify
        if run.max_faces:  # the user has said how light
            return 0.0, 0.0
        least, most = (share * self.record.estimate.cell for share in AUTO_ERROR)
        return self._strength * min(max(self.support.noise, least), most), self._strength * most

    @property
    def _strength(self) -> float:
        if self.record.run.simplify != "auto":
            return 1.0
        return min(len(self.record.estimate.best.faces) / HEAVY, 1.0) ** 0.5

    def lightened(self, whole: Painted, locked: np.ndarray | bool = False) -> Painted:
        mesh, (seen, guessed) = whole.mesh, self.errors
        if not seen or not len(mesh.faces):
            return whole
        errors = np.where(locked, -1, np.where(whole.observed, seen, guessed))
        columns = [mesh.confidence, whole.observed]
        # Near 0 and 1, a small change in a probability is a large one in its odds.
        doubt = np.sqrt(np.abs(mesh.confidence * (1 - mesh.confidence)))
        slack = [self._strength * (0.005 + 0.09 * doubt), OBSERVED_SLACK]
        if self.support.has_colors:
            columns += list(whole.colors.T)
            slack += list(COLOR_SLACK[0] + COLOR_SLACK[1] * whole.colors.T)
        cell = max(self.record.estimate.cell, guessed / AUTO_ERROR[1])
        longest = cell * float(np.interp(self._strength, (0, 1), LONGEST_EDGE))
        return whole.part(*simplify(mesh.vertices, mesh.faces, errors, columns, slack, longest))

    def _filled(self, original: Original, whole: Painted, number: int, light: bool) -> Surface:
        """The input, and after it the faces that have a guessed corner."""
        record, frame, count = self.record, self.record.scan.frame, len(original.points)
        faces = whole.mesh.faces[~whole.observed[whole.mesh.faces].all(axis=1)]
        patch = whole.part(drop_unused_vertices(faces, len(whole.observed)), faces)
        if light:  # the faces along the border stay, so that each keeps a guessed corner
            locked = np.zeros(len(patch.observed), bool)
            locked[faces[patch.observed[faces].any(axis=1)]] = True
            patch = self.lightened(patch, locked)
        points, cell = frame.to_level(original.points), record.estimate.cell
        vertices, faces = join(
            points, original.faces, patch.mesh, patch.observed, whole.mesh, self.support.reach, cell
        )
        sources = KDTree(whole.mesh.vertices, balanced_tree=False).query(vertices)[1]
        added = Mesh(vertices, faces, whole.mesh.confidence[sources])
        fill = Painted(added, np.zeros(len(sources), bool), whole.colors[sources])
        colors = original.colors
        colors = np.full((count, 3), SEEN_COLOR, np.uint8) if colors is None else colors
        own = np.empty((0, 3)) if original.faces is None else original.faces
        levelled = np.vstack([points, added.vertices])
        return Surface(
            np.vstack([original.points, frame.to_scan(added.vertices)]),
            np.vstack([own, added.faces]).astype(np.int32),
            np.r_[np.ones(count, np.float32), added.confidence],
            np.r_[np.ones(count, bool), fill.observed],
            np.vstack([colors, fill.colored(record.run.colors)]),
            spread=partial(spread, levelled, record.completions, number, frame.scale),
            original=original,
        )
