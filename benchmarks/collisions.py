"""How well collision probabilities hold for random spheres in space that the sensor could not see.

python benchmarks/collisions.py [CASES] [--rooms 8] [--sensors]
"""

import numpy as np
import trimesh
from measuring import timed
from scanned_rooms import Room, arguments, rooms
from scipy.spatial import KDTree

from amodal.evaluation.metrics import calibration_error

SPHERES, RADII, HEIGHTS = 2000, (0.03, 0.3), (0.0, 2.0)
SURFACE_POINTS, WITNESSES = 1_000_000, 150


def measure(room: Room, with_sensors: bool, rng: np.random.Generator) -> np.ndarray:
    """Rows: probability; it touches; its centre is shut in; it holds no scan point; it reaches into
    unknown space; seconds.
    """
    centres = room.positions(40 * SPHERES, HEIGHTS, rng)
    for eye in np.unique(room.sensors, axis=0):
        centres = centres[~room.in_sight(eye, centres)]
    centres = centres[:SPHERES]
    radii = rng.uniform(*RADII, len(centres))

    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(room.triangles), process=False)
    surface = trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0]
    touches = KDTree(surface, balanced_tree=False).query(centres)[0] < radii
    witnesses = room.viewpoints(WITNESSES, (0.25, 2.0), rng)
    shut_in = ~np.any([room.in_sight(eye, centres) for eye in witnesses], axis=0)
    untold = KDTree(room.scan).query(centres)[0] > radii

    result = room.completed(with_sensors)
    result.collision(centres[:1], 0.1)  # compiles, and builds the trees
    probabilities, _, cpu = timed(result.collision, centres, radii)
    seconds = np.full(len(centres), cpu / len(centres))
    unknown = result.collision(centres, radii, unknown=0) < probabilities
    return np.array([probabilities, touches, shut_in, untold, unknown, seconds])


def describe(name: str, probabilities: np.ndarray, truth: np.ndarray) -> None:
    error = calibration_error(probabilities, truth)
    brier, constant = np.mean((probabilities - truth) ** 2), truth.var()
    print(
        f"{name:32} {len(truth):6} spheres, {truth.mean():.0%} collide; calibration error "
        f"{error:.3f}, Brier {brier:.3f}, {1 - brier / constant:.0%} under a constant's"
    )


def main() -> None:
    given = arguments(__doc__).parse_args()
    rng = np.random.default_rng(0)
    found = [measure(room, given.sensors, rng) for room in rooms(given.cases, given.rooms)]
    probabilities, touches, shut_in, untold, unknown, seconds = np.hstack(found)
    collides, untold = np.maximum(touches, shut_in), untold > 0
    describe("touches or is shut in", probabilities, collides)
    describe("the same, holding no scan point", probabilities[untold], collides[untold])
    describe("the same, in judged space", probabilities[unknown == 0], collides[unknown == 0])
    describe("touches", probabilities, touches)
    print(f"{1 / seconds.mean():,.0f} spheres a second")


if __name__ == "__main__":
    main()
