"""The contents of report.json, which docs/completing.md explains."""

from copy import copy
from dataclasses import asdict
from typing import Any

import numpy as np

from amodal.geometry.meshes.bvh import BVH
from amodal.geometry.meshes.mesh import Mesh, face_areas
from amodal.result.finishing.finisher import Finisher
from amodal.result.surface import Surface
from amodal.result.views.proposing import View

FORMAT_VERSION = 1
MOST_POINTS = 20_000  # whose distances to the mesh are measured


def make_report(
    summary: dict[str, Any], views: list[View], notes: tuple[str, ...]
) -> dict[str, Any]:
    next_views = [
        {"position": v.position.tolist(), "direction": v.direction.tolist(), "gain_m2": v.gain}
        for v in views
    ]
    return summary | {"notes": summary["notes"] + notes, "next_views": next_views}


def summarise(finisher: Finisher, surface: Surface) -> dict[str, Any]:
    """`surface` is the best guess. Areas are those of its full mesh."""
    record = finisher.record
    frame, estimate, best = record.scan.frame, record.estimate, record.estimate.best
    observed, measured = finisher.support.sees(best.vertices), best
    if record.original is None:
        vertices = frame.to_level(copy(surface).vertices)  # which leaves the surface lazy
        measured = Mesh(vertices, surface.faces, surface.confidence)
    thirds = face_areas(best.vertices, best.faces) / 3
    area = sum(np.bincount(corner, thirds, len(best.vertices)) for corner in best.faces.T)
    guessed = np.where(observed, 0, area)
    trusted = (guessed * best.confidence).sum()
    run = asdict(record.run)
    return {
        "format_version": FORMAT_VERSION,
        **run,
        "samples": len(estimate.samples),
        "notes": estimate.notes,
        "tolerance": run["tolerance"] / frame.scale,
        "cell": estimate.cell / frame.scale,
        "simplified_within": max(finisher.errors) / frame.scale,
        "scan_to_mesh": _distances(record.scan.points, measured, frame.scale),
        "metres_per_unit": frame.scale,
        "scan_to_level": frame.matrix.tolist(),
        "scan": record.scan.findings.to_dict(),
        "best": {
            "vertices": len(surface.confidence),
            "faces": len(surface.faces),
            "area_m2": float(np.sum(area)),
            "guessed_m2": float(guessed.sum()),
            "guessed_confidence": float(trusted / guessed.sum()) if guessed.any() else None,
        },
    }


def _distances(points: np.ndarray, mesh: Mesh, unit: float) -> dict[str, float]:
    rng = np.random.default_rng(0)  # a stride could keep to one column of an image
    rows = np.sort(rng.choice(len(points), min(len(points), MOST_POINTS), replace=False))
    gaps = BVH(mesh).distance(points[rows]) / unit
    median, p95, p99 = np.percentile(gaps, [50, 95, 99]).tolist()
    return {"mean": float(gaps.mean()), "median": median, "p95": p95, "p99": p99}
