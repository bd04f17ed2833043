"""How a scan's surface is laid out along a direction, as the input of the networks in `perceptron`.

The features do not change when the scan is moved or turned about that direction. After any change
here, fit the networks again with benchmarks/fit_layout.py.
"""

import numpy as np

from amodal.scan.alignment.floor import LAYER, ROOM_AREA
from amodal.scan.alignment.surfels import Surfels, layer_totals, parallel, perpendicular, quantiles

RELATIVE_BINS = np.array([0.04, 0.15, 0.35, 0.65, 0.85, 0.96])  # of the scan's height
METRIC_BINS = np.array([0.12, 0.33, 0.6, 0.85, 1.15, 1.6, 2.15])  # above its bottom
COLUMNS = 10  # along each side of the plan view


def furniture_areas(surfels: Surfels, main_normals: list[np.ndarray]) -> np.ndarray:
    """Each surfel's area, or zero if it lies in a plane that is large or bounds the scan."""
    areas = surfels.areas.copy()
    for normal in main_normals:
        offsets = surfels.centres @ normal
        flat = surfels.flat_areas * parallel(surfels.normals @ normal, 10)
        low, high = quantiles(offsets, surfels.areas, (0.02, 0.98))
        outermost = (offsets < low + LAYER) | (offsets > high - LAYER)
        areas[layer_totals(offsets, flat, LAYER) > np.where(outermost, 0.4, 2) * ROOM_AREA] = 0
    return areas


def layout_features(
    surfels: Surfels, furniture: np.ndarray, sensors: np.ndarray, up: np.ndarray
) -> np.ndarray:
    total = surfels.areas.sum()
    shares, things = surfels.areas / total, furniture / total
    cosines, heights = surfels.normals @ up, surfels.centres @ up
    bottom, top = quantiles(heights, shares, (0.004, 0.996))
    tall = max(top - bottom, 0.01 * np.sqrt(total))
    above = heights - bottom
    plan, sides = _plan_view(surfels.centres, shares, up)

    flat = shares * surfels.flatness
    level, upright = flat * parallel(cosines, 8), flat * perpendicular(cosines, 8)
    slanted, rough = flat - level - upright, shares - flat
    tops, dense = things * parallel(cosines, 20), surfels.counts / surfels.counts.sum()
    by_share = np.searchsorted(RELATIVE_BINS, above / tall)
    by_metres = np.searchsorted(METRIC_BINS, above)
    by_storey = np.searchsorted(METRIC_BINS, _above_storey(above, level * total))
    by_angle = np.searchsorted(np.sin(np.radians([2, 6, 20, 45, 70, 84, 88])), np.abs(cosines))
    histograms = [
        np.bincount(by_angle, flat, 8),
        *(np.bincount(by_share, part, 7) for part in (level, upright, slanted, rough, things)),
        *(np.bincount(by_metres, part, 8) for part in (level, tops, things - tops)),
        *(np.bincount(by_storey, part, 8) for part in (tops, things - tops)),
        np.bincount(by_share, dense, 7),
    ]
    eye = np.median(sensors @ up) - bottom if len(sensors) else np.nan
    return np.concatenate(
        [
            np.log1p(np.maximum(np.concatenate(histograms), 0) / 0.003),
            np.log([tall, *sides, np.sqrt(total)]),
            _columns(plan, above / tall, level, things),
            _balance(plan, above / tall, shares),
            [tall < 2.1, 2.1 < tall < 3.5, shares @ np.abs(cosines)],
            [eye < 0.2, 0.2 < eye < 2.3, 2.3 < eye < tall, eye > tall],  # all false if unknown
        ]
    )


def _above_storey(heights: np.ndarray, level_areas: np.ndarray) -> np.ndarray:
    """Heights above the nearest large level plane below, or else above the bottom."""
    totals = layer_totals(heights, level_areas, LAYER)
    is_storey = (totals > max(2 * ROOM_AREA, 0.25 * totals.max())) & (level_areas > 1e-4)
    storeys = np.sort(np.append(heights[is_storey], 0))
    return heights - storeys[np.maximum(np.searchsorted(storeys, heights) - 1, 0)]


def _plan_view(
    centres: np.ndarray, shares: np.ndarray, up: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions (m, 2) from 0 to 1 along the level principal axes, and those sides' lengths."""
    across = centres - shares @ centres
    across -= np.outer(across @ up, up)
    spread = across.T * shares @ across
    axes = np.linalg.eigh(spread - np.trace(spread) * np.outer(up, up))[1][:, 1:]
    plan = across @ axes
    low, high = np.transpose([quantiles(along, shares, (0.004, 0.996)) for along in plan.T])
    sides = np.maximum(high - low, 0.01 * (high - low).max() + 1e-12)
    return np.clip((plan - low) / sides, 0, 1), sides


def _columns(
    plan: np.ndarray, heights: np.ndarray, level: np.ndarray, things: np.ndarray
) -> np.ndarray:
    """The lowest and highest surface over each spot: the ground is whole, and the sky is open."""
    cells = np.minimum(plan * COLUMNS, COLUMNS - 1).astype(int) @ (COLUMNS, 1)
    lowest, highest = np.full((2, COLUMNS**2), np.nan)
    np.fmin.at(lowest, cells, heights)
    np.fmax.at(highest, cells, heights)
    seen = ~np.isnan(lowest)
    found = [seen.mean(), np.mean((highest - lowest)[seen] < 0.1)]
    for envelope in (lowest, 1 - highest):
        image = envelope.reshape(COLUMNS, COLUMNS)
        bends = np.abs(np.concatenate([np.diff(image, 2, axis).ravel() for axis in (0, 1)]))
        roughness = np.nansum(bends) / max(np.isfinite(bends).sum(), 1)
        found += [np.mean(envelope[seen] < 0.06), envelope[seen].mean(), np.sqrt(roughness)]
    floating = (heights > lowest[cells] + 0.05) & (heights < highest[cells] - 0.05)
    return np.array([*found, np.sqrt(level @ floating), np.sqrt(things @ floating)])


def _balance(plan: np.ndarray, heights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The breadth and lean of the bottom, middle and top: what stands is balanced on its base."""
    offsets, found = plan - shares @ plan, []
    for centre in (0, 0.5, 1):
        weights = shares * np.exp(-0.5 * ((heights - centre) / 0.15) ** 2) + 1e-12
        weights /= weights.sum()
        lean = weights @ offsets
        found += [*np.sqrt(weights @ (offsets - lean) ** 2), np.linalg.norm(lean)]
    return np.array(found)
