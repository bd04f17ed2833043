"""One topic of a bag, as posed frames that are read one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from amodal.errors import InputError
from amodal.scan.depth.camera import DepthFrame, posed_source
from amodal.scan.formats.clouds import sensor_frame
from amodal.scan.recordings import agreement
from amodal.scan.recordings.poses import OPENCV, Convention
from amodal.scan.recordings.ros import storage as storages
from amodal.scan.recordings.ros import topics
from amodal.scan.recordings.ros.camera import IMAGES, DepthCamera
from amodal.scan.recordings.ros.clouds import read_cloud
from amodal.scan.recordings.ros.storage import Message, Storage, frame_of
from amodal.scan.recordings.ros.tf import Tree, is_world
from amodal.scan.scan import Z_UP, Scan, Source

SAME_PLACE, MOSTLY = 0.03, 0.75  # of the range; and of a still sensor's points, between two frames


@dataclass(frozen=True)
class Bag:
    storage: Storage
    tree: Tree
    topic: str
    fixed_frame: str
    camera: DepthCamera | None  # None for point clouds
    depth_scale: float | None  # the user's
    source: Source
    convention: Convention = OPENCV
    origin_is_sensor: bool = True

    def __len__(self) -> int:
        return self.storage.counts[self.topic]

    def frames(self) -> Iterator[Scan]:
        """In the fixed frame. Those with no pose or no readings are skipped."""
        if self.camera:
            scans = (self.scan(*pair) for pair in self.camera.pairs(self.storage))
        else:
            scans = (self.scan(message) for message in self.storage.messages([self.topic]))
        return (scan for scan in scans if scan is not None)

    def scan(self, message: Message, picture: Message | None = None) -> Scan | None:
        source = replace(self.source, frames=1, notes=())
        if self.camera is None:
            poses_at = partial(self.tree.poses, frame_of(message.body), self.fixed_frame)
            scan = read_cloud(message, poses_at, source)
            return scan if scan is None or self.origin_is_sensor else replace(scan, sensors=None)
        if np.isnan(pose := self.pose(message)).any():
            return None
        depth = self.camera.depth(message)
        frame = DepthFrame.of(depth, self.camera.intrinsics, self.scale_of(depth), pose).cleaned()
        if (colors := self.camera.colors(picture, depth)) is not None:
            frame = frame.coloured(colors)
        return frame.scan(source) if np.isfinite(frame.depth).any() else None

    def pose(self, message: Message) -> np.ndarray:
        poses = self.tree.poses(frame_of(message.body), self.fixed_frame, np.array([message.time]))
        return self.convention.to_opencv(poses[0])

    def scale_of(self, depth: np.ndarray) -> float:
        usual = 1.0 if depth.dtype.kind == "f" else 1000.0
        return usual if self.depth_scale is None else self.depth_scale


@contextmanager
def open_bag(
    path: Path,
    topic: str | None = None,
    fixed_frame: str | None = None,
    intrinsics: Any = None,
    depth_scale: float | None = None,
) -> Iterator[Bag]:
    with storages.opened(path) as storage:
        tree = Tree(storage)
        usable = topics.sensor_topics(storage, tree)
        chosen = topics.choose_topic(storage, usable, topic)
        frame = frame_of(storage.first(chosen))
        fixed = topics.choose_fixed_frame(tree, chosen, frame, fixed_frame)
        is_image = storage.kinds[chosen] in IMAGES
        camera = DepthCamera.find(storage, chosen, intrinsics) if is_image else None
        notes = [f"The topic {chosen} was read, in the frame {fixed}."]
        if topic is None and len(usable) > 1:
            notes.append(f"--topic can name another: {', '.join(usable[1:])}.")
        source = Source(str(path), "ROS bag", units=1.0, up=Z_UP, notes=tuple(notes))
        bag = Bag(storage, tree, chosen, fixed, camera, depth_scale, source)
        yield _checked(bag, frame, may_be_unposed=fixed_frame is None)


def _checked(bag: Bag, frame: str, may_be_unposed: bool) -> Bag:
    """With what a sample of its frames shows about their poses."""
    wanted = set(agreement.sample(len(bag)).tolist())
    sample = [each for at, each in enumerate(bag.storage.messages([bag.topic])) if at in wanted]
    posed = [message for message in sample if np.isfinite(bag.pose(message)).all()]
    links = bag.tree.moving_links(frame, bag.fixed_frame)
    if not posed:
        start, end = max(link.times[0] for link in links), min(link.times[-1] for link in links)
        raise InputError(
            f"{bag.topic} has no poses: its stamps run from {sample[0].time:.1f} to "
            f"{sample[-1].time:.1f} s, but tf's from {start:.1f} to {end:.1f} s"
        )
    if bag.camera is None and is_world(frame):
        return replace(bag, origin_is_sensor=False)
    if may_be_unposed and not links and _has_moved(bag, posed):
        cause = f"its view changes, but tf never moves it in {bag.fixed_frame!r}"
        raise topics.no_poses(bag.topic, bag.fixed_frame, cause)
    if bag.camera and links and len(posed) > 1:
        bag = _with_agreeing_poses(bag, bag.camera, posed)
    if bag.camera is None and "base_" in frame and (scan := bag.scan(posed[0])):
        # Clouds are often moved to the robot's base, which is not where they were seen from.
        hidden = sensor_frame.occluded_share(scan.points - scan.sensors)
        bag = replace(bag, origin_is_sensor=hidden < sensor_frame.FEW_OCCLUDED)
    # +Z is up by REP 103, but visual SLAM often takes its first camera's axes for the world's.
    poses = np.array([bag.pose(message) for message in posed])
    if (bag.camera or "optical" in frame) and np.allclose(poses[0, :3, :3], np.eye(3), atol=0.2):
        bag = replace(bag, source=posed_source(poses, bag.source))
    return bag


def _has_moved(bag: Bag, sample: list[Message]) -> bool:
    """Whether most frames see other surfaces than the first. Someone walking by changes few."""
    scans = [scan for scan in map(bag.scan, sample[:: len(sample) // 6 + 1]) if scan is not None]
    if len(scans) < 2:
        return False
    first, shares = KDTree(scans[0].points), []
    for scan in scans[1:]:
        probes = scan.points[:: len(scan.points) // 1000 + 1]
        ranges = np.linalg.norm(probes - scan.sensors, axis=1)
        shares.append(np.mean(first.query(probes)[0] < SAME_PLACE * ranges))
    return bool(np.median(shares) < MOSTLY)


def _with_agreeing_poses(bag: Bag, camera: DepthCamera, sample: list[Message]) -> Bag:
    """Simulators often stamp depth with the camera's body frame, in place of its optical one."""
    scale = bag.scale_of(camera.depth(sample[0]))
    frames = (DepthFrame.of(camera.depth(m), camera.intrinsics, scale, bag.pose(m)) for m in sample)
    convention = agreement.agreed_convention(frames, scale) or OPENCV
    return replace(bag, convention=convention, source=bag.source.noting(*convention.notes()))
