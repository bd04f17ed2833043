"""From a bare scan to sites with normals that face free space."""

import numpy as np

from amodal.geometry.normals import fit_planes
from amodal.geometry.points import dot
from amodal.gpis.surface.orientation import GRAZING, orient
from amodal.gpis.surface.sites import (
    Sites,
    choose_cell,
    gather,
    isolated,
    require_area,
    sums,
    tree_of,
)
from amodal.gpis.surface.viewpoints import likely_views

NEIGHBOURS = 12


def oriented_sites(
    points: np.ndarray, normals: np.ndarray | None, sensors: np.ndarray | None
) -> tuple[Sites, float, list[str]]:
    """Sites, their spacing, and notes on what was repaired. NaN marks what is unknown."""
    require_area(points)
    cell, notes = choose_cell(points), []
    labels = gather(points, cell)
    outlier = isolated(sums(labels, points) / np.bincount(labels)[:, None])
    kept = ~outlier[labels]
    if outlier.any():
        notes.append(f"{(~kept).sum():,} outliers, far from all others, were left out.")
        require_area(points[kept])
    points, labels = points[kept], (np.cumsum(~outlier) - 1)[labels[kept]]
    given = _unit(np.zeros_like(points) if normals is None else normals[kept])
    to_sensor = _unit(np.zeros_like(points) if sensors is None else sensors[kept] - points)

    weights = np.bincount(labels)
    centres = sums(labels, points) / weights[:, None]
    count = min(NEIGHBOURS, max(5, len(centres) // 6), len(centres))
    nearest = tree_of(centres).query(centres, np.arange(count) + 1, workers=-1)[1]
    estimated, spread = fit_planes(centres, nearest)
    flatness = 1 - spread[:, 0] / spread[:, 1].clip(1e-300)

    # A file's normals are better than estimates, whichever way they face.
    leader = np.zeros_like(centres)
    leader[labels[given.any(1)]] = given[given.any(1)]
    aligned = given * np.sign(dot(given, leader[labels]))[:, None]
    stated = leader.any(1)
    estimated[stated], flatness[stated] = _unit(sums(labels, aligned))[stated], 1.0

    views, claims = _unit(sums(labels, to_sensor)), _unit(sums(labels, given))
    facing = orient(centres, estimated, nearest, flatness, views, claims)
    if not views.any() and not claims.any():
        # Shape alone can go wrong across a thin edge; what a likely sensor would see mends that.
        guesses = GRAZING * likely_views(centres, facing, cell)
        facing = orient(centres, estimated, nearest, flatness, guesses, claims)
    if normals is not None:
        notes += _repairs(given, facing[labels])
    return Sites(centres, facing, weights), cell, notes


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, and zero for those with no direction."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    usable = np.isfinite(lengths) & (lengths > 0)
    return np.divide(vectors, lengths, out=np.zeros(vectors.shape), where=usable)


def _repairs(given: np.ndarray, used: np.ndarray) -> list[str]:
    notes = []
    if missing := (~given.any(1)).sum():
        notes.append(f"{missing:,} zero or missing normals were estimated from their neighbours.")
    if flipped := (dot(given, used) < -0.5).sum():
        notes.append(f"{flipped:,} normals faced the wrong way and were flipped.")
    return notes
