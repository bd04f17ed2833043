"""From a bare scan to sites with normals that face free space."""

import numpy as np

from amodal.geometry.normals import fit_planes
from amodal.geometry.points import dot
from amodal.gpis.surface.orientation import GRAZING, orient
from amodal.gpis.surface.sites import (
    Sites,
    choose_cell,
    gather,
    require_area,
    sums,
    tree_of,
    unit,
)
from amodal.gpis.surface.viewpoints import likely_views

NEIGHBOURS = 12
LONE, LONE_ERROR = 2.5, 8.0  # in its neighbours' spacings; and the error for each length beyond


def oriented_sites(
    points: np.ndarray, normals: np.ndarray | None, sensors: np.ndarray | None
) -> tuple[Sites, float, list[str]]:
    """Sites, their spacing, and notes on what was repaired. NaN marks what is unknown."""
    require_area(points)
    cell = choose_cell(points)
    labels = gather(points, cell)
    given = unit(np.zeros_like(points) if normals is None else normals)
    to_sensor = unit(np.zeros_like(points) if sensors is None else sensors - points)

    weights = np.bincount(labels)
    centres = sums(labels, points) / weights[:, None]
    count = min(NEIGHBOURS, max(5, len(centres) // 6), len(centres))
    gaps, nearest = tree_of(centres).query(centres, np.arange(count) + 1, workers=-1)
    estimated, spread = fit_planes(centres, nearest)
    flatness = 1 - spread[:, 0] / spread[:, 1].clip(1e-300)

    # A file's normals are better than estimates, whichever way they face.
    leader = np.zeros_like(centres)
    leader[labels[given.any(1)]] = given[given.any(1)]
    aligned = given * np.sign(dot(given, leader[labels]))[:, None]
    stated = leader.any(1)
    estimated[stated], flatness[stated] = unit(sums(labels, aligned))[stated], 1.0

    views, claims = unit(sums(labels, to_sensor)), unit(sums(labels, given))
    facing = orient(centres, estimated, nearest, flatness, views, claims)
    if not views.any() and not claims.any():
        # Shape alone can go wrong across a thin edge; what a likely sensor would see mends that.
        guesses = GRAZING * likely_views(centres, facing, cell)
        facing = orient(centres, estimated, nearest, flatness, guesses, claims)
    notes = [] if normals is None else _repairs(given, facing[labels])
    return Sites(centres, facing, weights, *_areas_and_errors(gaps, nearest)), cell, notes


def _areas_and_errors(gaps: np.ndarray, nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A site that is far more alone than its neighbours are gets a large error, and so no blob."""
    rank = min(5, gaps.shape[1] - 1)
    reach = gaps[:, rank]
    usual = np.maximum(reach[nearest[:, rank]], np.median(reach))
    areas = np.pi * np.minimum(gaps[:, -1], 2 * usual) ** 2 / (gaps.shape[1] - 1)
    return areas, LONE_ERROR * (reach - LONE * usual).clip(0)


def _repairs(given: np.ndarray, used: np.ndarray) -> list[str]:
    notes = []
    if missing := (~given.any(1)).sum():
        notes.append(f"{missing:,} zero or missing normals were estimated from their neighbours.")
    if flipped := (dot(given, used) < -0.5).sum():
        notes.append(f"{flipped:,} normals faced the wrong way and were flipped.")
    return notes
