"""The synthetic rooms of Convolutional Occupancy Networks, which are points with normals."""

from pathlib import Path

import numpy as np

from amodal.errors import InputError
from amodal.geometry.components import clusters
from amodal.scenes.datasets.entry import Entry, Subset, Truth, check_room
from amodal.scenes.pieces import DENSITY, WHOLE_WEIGHT, Piece

METRES = 3.2  # to a room's unit side, so that the paper's 64 voxels measure 5 cm each
SPACING = DENSITY**-0.5
APART = 4 * SPACING  # points of one class that are farther apart belong to different pieces
SHELL = -1


def is_synthetic_rooms(folder: Path) -> bool:
    return bool(_groups(folder))


def list_rooms(folder: Path, subset: Subset) -> list[Entry]:
    entries, frame = [], subset.frame(METRES, "+y")
    for group in _groups(folder):
        if not (listing := group / f"{subset.split}.lst").is_file():
            raise InputError(f"{listing}: the list of rooms is missing")
        for room in listing.read_text("utf-8-sig", "replace").split():
            # The lists name a room that the set's own script never builds.
            if clouds := sorted((group / room).glob("pointcloud/pointcloud_*.npz")):
                entries.append(Entry(f"{group.name}/{room}", tuple(clouds), frame, read_room))
    return entries


def _groups(folder: Path) -> list[Path]:
    groups = [folder, *sorted(folder.glob("rooms_*"))]
    return [group for group in groups if any(group.glob("*/pointcloud/pointcloud_*.npz"))]


def read_room(entry: Entry, rng: np.random.Generator) -> list[Truth]:
    clouds = []
    for path in entry.files:
        with np.load(path) as file:
            clouds.append([file["points"], file["normals"], file["semantics"]])
    points, normals, labels = map(np.concatenate, zip(*clouds, strict=True))
    if not points.shape == normals.shape == (len(labels), 3) or not np.isfinite(normals).all():
        raise InputError("its points, normals and semantics do not match")
    points, normals = points.astype(float) @ entry.frame.T, normals.astype(float) @ entry.frame.T
    check_room(points)
    # Walls come five times sparser than furniture. One point to a cell evens them out.
    cells = ((points - points.min(axis=0)) / SPACING).astype(int)
    _, kept = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1), return_index=True)
    points, normals, labels = points[kept], normals[kept], labels[kept]
    shell = labels == SHELL
    if shell.all() or not shell.any():
        raise InputError("it lacks furniture or a floor")
    walls = _tiles(points[shell], normals[shell])
    points, normals = points[~shell], normals[~shell]
    # Labels give only the class, so two chairs are told apart by the gap between them.
    owners = clusters(np.c_[points, labels[~shell]], APART)
    furniture = [_tiles(points[owners == n], normals[owners == n]) for n in np.unique(owners)]
    return [Truth(entry.name, furniture, [walls]).grounded()]


def _tiles(points: np.ndarray, normals: np.ndarray) -> Piece:
    """A small triangle about each point, square to its normal."""
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    sides = np.stack([first, np.cross(normals, first)], axis=1)
    sides *= 1.2 * SPACING / np.maximum(np.linalg.norm(sides, axis=2, keepdims=True), 1e-12)
    thirds = np.arange(3) * 2 * np.pi / 3
    triangles = points[:, None] + np.c_[np.cos(thirds), np.sin(thirds)] @ sides
    centres = np.full((len(points), 2), WHOLE_WEIGHT // 3, np.uint16)
    return Piece(triangles.astype(np.float32), np.arange(len(points), dtype=np.int32), centres)
