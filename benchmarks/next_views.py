"""How much hidden surface proposed views reveal, beside random viewpoints.

python benchmarks/next_views.py [CASES] [--rooms 8] [--sensors]
"""

import numpy as np
from measuring import timed
from scanned_rooms import Room, arguments, rooms
from scipy.spatial import KDTree

NEAR = 0.075  # metres: a true point is hidden while no scan point is this near
RAYS, NOISE, VIEWS, RANDOM = 60_000, 0.005, 3, 50
HEIGHTS = {"eye": (1.3, 1.7), "any": (0.25, 2.0)}


def near(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    tree = KDTree(points, leafsize=64, balanced_tree=False, compact_nodes=False)
    return tree.query(queries, distance_upper_bound=NEAR)[0] < NEAR


def measure(room: Room, with_sensors: bool, rng: np.random.Generator) -> dict[str, float]:
    hidden = room.truth[~near(room.scan, room.truth)]

    def revealed(eyes: np.ndarray) -> np.ndarray:
        return np.array([near(room.sweep(eye, RAYS, rng), hidden) for eye in eyes])

    random = {name: revealed(room.viewpoints(RANDOM, at, rng)) for name, at in HEIGHTS.items()}
    result = room.completed(with_sensors)
    result.next_views(1)  # compiles
    views, _, seconds = timed(result.next_views, VIEWS)
    eyes = [view.position for view in views]
    at_once = revealed(eyes)

    scanned, eyes = room, eyes[:1]
    while len(eyes) < VIEWS:
        points = room.sweep(eyes[-1], RAYS, rng)
        scanned = scanned.with_sweep(eyes[-1], points + rng.normal(0, NOISE / 3**0.5, points.shape))
        eyes.append(scanned.completed(with_sensors).next_views(1)[0].position)
    looped = revealed(eyes)

    visible = np.vstack([*random.values(), at_once, looped]).any(axis=0).sum()

    def left(views: np.ndarray) -> float:
        return 1 - views.any(axis=0).sum() / visible

    figures = {"left, loop": left(looped), "left, at once": left(at_once)}
    for name, views in random.items():
        draws = [rng.choice(len(views), VIEWS, replace=False) for _ in range(200)]
        figures[f"left, {name}"] = np.mean([left(views[draw]) for draw in draws])
    for name, views in random.items():
        figures[f"beats {name}"] = (views.sum(axis=1) < at_once[0].sum()).mean()
    return figures | {"seconds": seconds}


def main() -> None:
    given, table = arguments(__doc__).parse_args(), []
    for room in rooms(given.cases, given.rooms):
        figures = measure(room, given.sensors, np.random.default_rng(0))
        if not table:
            print(f"{'room':6}", *(f"{name:>14}" for name in figures))
        table.append(list(figures.values()))
        print(f"{room.name:6}", *(f"{value:14.3f}" for value in table[-1]), flush=True)
    print(f"{'mean':6}", *(f"{value:14.3f}" for value in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
