"""The tree of coordinate frames over time (Foote, "tf: The transform library", 2013)."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from amodal.scan.formats.transforms import transforms
from amodal.scan.recordings.ros.storage import Storage, frame_of, seconds

# Frames that stay put, the most wanted first: REP 105's, and that of LOAM and its heirs.
WORLD_FRAMES = ("map", "world", "odom", "odom_combined", "camera_init")
LONGEST_GAP, GAP_IN_PERIODS = 0.5, 5  # seconds; a gap over both means that tracking was lost
LONGEST_EXTRAPOLATION = 0.12  # seconds: a little over a lidar's sweep
STILL = 0.005  # metres, and radians


class Link:
    """A frame's pose in its parent: linear in position and spherical-linear in rotation."""

    def __init__(self, parent: str, rows: np.ndarray) -> None:
        """rows: (n, 8) of time, position and xyzw quaternion."""
        self.parent = parent
        self.times, firsts = np.unique(rows[:, 0], return_index=True)
        self._positions, self._turns = rows[firsts, 1:4], Rotation.from_quat(rows[firsts, 4:])
        self._shifts = np.diff(self._positions, axis=0)
        self.moves = bool(np.ptp(rows[firsts, 1:], axis=0).max() > 1e-9)
        if self.moves:
            self._rotations = (self._turns[:-1].inv() * self._turns[1:]).as_rotvec()
            self._periods = np.diff(self.times)
            longest = max(LONGEST_GAP, GAP_IN_PERIODS * np.median(self._periods))
            is_still = np.abs(np.hstack([self._shifts, self._rotations])).max(axis=1) < STILL
            self._is_tracked = (self._periods <= longest) | is_still

    def at(self, times: np.ndarray) -> np.ndarray:
        """(n, 4, 4), NaN where unknown; or (1, 4, 4) for all times."""
        if not self.moves:
            return transforms(self._positions[0], self._turns[0].as_quat())
        step = (np.searchsorted(self.times, times) - 1).clip(0, len(self._periods) - 1)
        period, elapsed = self._periods[step], times - self.times[step]
        fraction = (elapsed / period)[:, None]
        turns = self._turns[step] * Rotation.from_rotvec(fraction * self._rotations[step])
        poses = transforms(self._positions[step] + fraction * self._shifts[step], turns.as_quat())
        nearest = np.minimum(np.abs(elapsed), np.abs(period - elapsed))
        is_between = (elapsed >= 0) & (elapsed <= period)
        reach = np.minimum(LONGEST_EXTRAPOLATION, 1.2 * period)
        known = (nearest < 1e-3) | (self._is_tracked[step] & (is_between | (nearest < reach)))
        return np.where(known[:, None, None], poses, np.nan)


class Tree:
    """From tf and tf_static; odometry messages give the links that those lack."""

    def __init__(self, storage: Storage) -> None:
        self.links: dict[str, Link] = {}
        for topics in (storage.topics("TFMessage", "tfMessage"), storage.topics("Odometry")):
            found = defaultdict(list)
            for parent, child, row in _transforms(storage, topics):
                found[parent, child].append(row)
            # A frame has one parent: the one that is published most.
            for (parent, child), rows in sorted(found.items(), key=lambda item: -len(item[1])):
                table = np.array(rows)
                table = table[
                    np.isfinite(table).all(axis=1) & (table[:, 4:] ** 2 > 0.1).any(axis=1)
                ]
                is_new = parent and child and child not in (*self.links, *self.ancestry(parent))
                if is_new and len(table):
                    self.links[child] = Link(parent, table)

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent and so on up to the root."""
        return [frame, *self.ancestry(self.links[frame].parent)] if frame in self.links else [frame]

    def fixed_frame(self, frame: str) -> str:
        """The one above a sensor's that is most likely to stay put."""
        above = self.ancestry(frame)
        return min(filter(is_world, above), key=_world_rank, default=above[-1])

    def path(self, frame: str, fixed: str) -> tuple[list[Link], list[Link]] | None:
        """The links from each of two frames up to where they meet, if they do."""
        one, other = self.ancestry(frame), self.ancestry(fixed)
        if one[-1] != other[-1]:
            return None
        return (
            [self.links[name] for name in one if name not in other],
            [self.links[name] for name in other if name not in one],
        )

    def moving_links(self, frame: str, fixed: str) -> list[Link]:
        return [link for side in self.path(frame, fixed) or () for link in side if link.moves]

    def poses(self, frame: str, fixed: str, times: np.ndarray) -> np.ndarray:
        """(n, 4, 4), from `frame` to `fixed`; NaN where unknown."""
        if (path := self.path(frame, fixed)) is None:
            return np.full((len(times), 4, 4), np.nan)
        poses = np.tile(np.eye(4), (len(times), 1, 1))
        for link in path[0]:
            poses = link.at(times) @ poses
        for link in reversed(path[1]):
            poses = np.linalg.inv(link.at(times)) @ poses
        return poses


def is_world(frame: str) -> bool:
    return frame.rpartition("/")[2] in WORLD_FRAMES  # after any robot's prefix


def _world_rank(frame: str) -> int:
    return WORLD_FRAMES.index(frame.rpartition("/")[2])


def _transforms(storage: Storage, topics: list[str]) -> Iterator[tuple[str, str, list[float]]]:
    statics = {}
    for topic, received, body in storage.messages(topics):
        for each in getattr(body, "transforms", [body]):
            if hasattr(each, "transform"):
                shift, turn = each.transform.translation, each.transform.rotation
            else:
                shift, turn = each.pose.pose.position, each.pose.pose.orientation
            time, child = seconds(each.header) or received, each.child_frame_id.lstrip("/")
            row = [time, shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w]
            if topic.endswith("tf_static"):  # the last one holds for all times
                statics[child] = frame_of(each), child, row
            else:
                yield frame_of(each), child, row
    yield from statics.values()
