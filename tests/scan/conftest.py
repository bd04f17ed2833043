import numpy as np
import pytest
from PIL import Image

ROOM = (5.0, 3.6, 2.6)
FURNITURE = [  # low and high corners
    ((0.3, 0.4, 0.0), (2.1, 1.3, 0.45)),
    ((0.3, 0.2, 0.0), (2.1, 0.4, 0.9)),
    ((3.0, 1.8, 0.68), (4.3, 2.7, 0.75)),
    ((3.5, 2.1, 0.0), (3.8, 2.4, 0.68)),
    ((1.0, 2.9, 0.0), (1.9, 3.4, 0.8)),
]


def box_points(low, high, density, rng, skip=()):
    """Points on a box's sides, except those in `skip` as (axis, 0 for low or 1 for high)."""
    size, parts = np.subtract(high, low), []
    for axis in range(3):
        for side in (0, 1):
            if (axis, side) not in skip:
                part = rng.uniform(low, high, (int(density * size.prod() / size[axis]), 3))
                part[:, axis] = (low, high)[side][axis]
                parts.append(part)
    return np.concatenate(parts)


@pytest.fixture(scope="session")
def box():
    return box_points


@pytest.fixture(scope="session")
def room():
    """Makes a furnished room with +Z up and a corner at the origin."""

    def make(seed=0, ceiling=False, density=200, noise=0.005):
        rng = np.random.default_rng(seed)
        parts = [box_points((0, 0, 0), ROOM, density, rng, [] if ceiling else [(2, 1)])]
        parts += [box_points(low, high, density, rng, [(2, 0)]) for low, high in FURNITURE]
        points = np.concatenate(parts)
        return points + rng.normal(0, noise, points.shape)

    return make


class Camera:
    """Takes depth images, in metres, of the room's floor, walls and furniture."""

    intrinsics = (100.0, 100.0, 79.5, 59.5)

    def pose(self, eye=(4.5, 0.6, 1.5), heading=150, pitch=25, roll=0):
        heading, pitch, roll = np.radians([heading, pitch, roll])
        forward = np.array([np.cos(heading), np.sin(heading), -np.tan(pitch)]) * np.cos(pitch)
        level = np.array([np.sin(heading), -np.cos(heading), 0])
        right = np.cos(roll) * level + np.sin(roll) * np.cross(forward, level)
        pose = np.eye(4)
        pose[:3] = np.column_stack([right, np.cross(forward, right), forward, eye])
        return pose

    def depth(self, pose):
        fx, fy, cx, cy = self.intrinsics
        rows, columns = np.mgrid[:120, :160]
        rays = np.dstack([(columns - cx) / fx, (rows - cy) / fy, np.ones(rows.shape)])
        rays = rays @ pose[:3, :3].T

        def crossings(low, high):
            ends = np.array([(np.array(corner) - pose[:3, 3]) / rays for corner in (low, high)])
            return ends.min(axis=0).max(axis=-1), ends.max(axis=0).min(axis=-1)

        depth = crossings((0, 0, 0), ROOM)[1]
        for enter, leave in (crossings(*corners) for corners in FURNITURE):
            depth = np.where((enter > 0) & (enter < leave), np.minimum(depth, enter), depth)
        return depth

    def save(self, pose, path, scale=1000):
        path.parent.mkdir(exist_ok=True)
        Image.fromarray((self.depth(pose) * scale).round().astype(np.uint16)).save(path)


@pytest.fixture(scope="session")
def camera():
    return Camera()


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file of the given name."""

    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
