"""The contents of report.json, which docs/completing.md explains."""

from dataclasses import asdict
from typing import Any

import numpy as np

from amodal.geometry.mesh import face_areas
from amodal.result.record import Record
from amodal.result.views.proposing import View

FORMAT_VERSION = 1


def make_report(record: Record, observed: np.ndarray, views: list[View]) -> dict[str, Any]:
    """`observed` belongs to the best guess's vertices."""
    frame, estimate, best = record.scan.frame, record.estimate, record.estimate.best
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
        "metres_per_unit": frame.scale,
        "scan_to_level": frame.matrix.tolist(),
        "scan": record.scan.findings.to_dict(),
        "best": {
            "vertices": len(best.vertices),
            "faces": len(best.faces),
            "area_m2": float(np.sum(area)),
            "guessed_m2": float(guessed.sum()),
            "guessed_confidence": float(trusted / guessed.sum()) if guessed.any() else None,
        },
        "next_views": [
            {"position": v.position.tolist(), "direction": v.direction.tolist(), "gain_m2": v.gain}
            for v in views
        ],
    }
