"""The grid as NumPy arrays, and its plan as a map for the map servers of ROS 1 and 2."""

import io
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from amodal.options import check_number
from amodal.result.exports.upright import from_scan
from amodal.result.objects.facets import Facets
from amodal.result.objects.planes import find_planes
from amodal.result.omitted import slack
from amodal.result.queries.grid import GridFrame, World
from amodal.scan import Frame

# A shade s stands for an occupancy of 1 − s / 255, which the thresholds then sort.
OCCUPIED, UNKNOWN, FREE = 0, 205, 254
THRESHOLDS = {"occupied_thresh": 0.65, "free_thresh": 0.196}
LOWEST_OBSTACLE = 0.05  # metres above the floor
MUST_BE_FREE = 0.5  # metres: a robot's sensor seldom shows that all is free further up


def write_npz(path: Path, world: World, upright: Frame, cell: float) -> None:
    arrays = vars(world.grid(upright, cell))
    with path.open("wb") as file:  # given a name, NumPy would add its own suffix to ".NPZ"
        np.savez_compressed(file, **arrays, from_scan=from_scan(world.record.scan.frame, upright))


def image_name(path: Path) -> str:
    return f"{path.stem}.pgm"


def write_ros_map(path: Path, world: World, upright: Frame, cell: float, height: float) -> None:
    """`height` is the robot's. With no floor, it counts from the scan's lowest point."""
    check_number("height", height, 2 * LOWEST_OBSTACLE, 100)
    lattice = GridFrame.around(world.record, upright, cell)
    shades = _plan(world, lattice, height)
    packed = io.BytesIO()
    Image.fromarray(shades.T[::-1]).save(packed, "PPM")  # the first row is the highest Y
    path.with_name(image_name(path)).write_bytes(packed.getvalue())
    corner = (lattice.origin[:2] - lattice.cell / 2).round(9).tolist()
    fields = {
        "image": image_name(path),
        "mode": "trinary",
        "resolution": lattice.cell,
        "origin": [*corner, 0.0],
        "negate": 0,
        **THRESHOLDS,
        "from_scan": from_scan(world.record.scan.frame, upright).tolist(),
    }
    text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)
    path.write_text(text, "utf-8")


def _plan(world: World, lattice: GridFrame, height: float) -> np.ndarray:
    """(x, y) shades."""
    record, occupancy = world.record, world.occupancy
    planes = find_planes(Facets.of(world.mesh, record.estimate.cell), record.scan.findings.floor)
    floor = next((plane for plane in planes if plane.is_floor), None)
    lowest = record.scan.points[:, 2].min()

    def rise(points: np.ndarray) -> np.ndarray:
        return points[:, 2] - lowest if floor is None else floor.rise(points)

    def columns_with(points: np.ndarray, within: float = 0.0) -> np.ndarray:
        above, least = rise(points), max(LOWEST_OBSTACLE, floor.margin if floor else 0)
        return lattice.holding(points[(above > least) & (above < height)], within).max(axis=2)

    cells = np.indices(lattice.shape[:2]).reshape(2, -1).T
    middle = np.full(len(cells), lattice.frame.origin[2])
    ground = lattice.frame.to_level(np.c_[lattice.origin[:2] + lattice.cell * cells, middle])
    ground[:, 2] -= rise(ground)
    # Nearer to the floor than this, the floor itself keeps space from being free.
    step = record.estimate.volume.spacing
    start = record.run.tolerance + 2 * step
    free = occupancy.state(ground - [0, 0, start]) != "free"  # or else it is a drop
    for above in np.arange(start, max(min(MUST_BE_FREE, height), start + step / 2), step):
        free[free] = occupancy.state(ground[free] + [0, 0, above]) == "free"

    shades = np.where(free, FREE, UNKNOWN).astype(np.uint8).reshape(lattice.shape[:2])
    shades[columns_with(world.mesh.vertices, record.estimate.cell / 2)] = OCCUPIED
    shades[columns_with(occupancy.measured.points, slack(record.run.tolerance))] = OCCUPIED
    return shades
